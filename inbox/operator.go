package inbox

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/order"
)

// Operator shows what is unsettled, and acts on it. It needs no handlers: an action
// leaves its wish in the database, and running instances carry it out. It is safe
// for concurrent use, beside live traffic and other operators.
//
// Keys, ids, types and details come from events. Escape them before showing them.
type Operator struct{ pool *pgxpool.Pool }

// NewOperator returns an operator of all the consumers in the pool's database.
func NewOperator(pool *pgxpool.Pool) *Operator { return &Operator{pool} }

var (
	// ErrBadRequest is a call that is wrong as it stands. It has changed nothing.
	ErrBadRequest = errors.New("bad request")
	// ErrNotFound says that there is no such consumer, event or partition.
	ErrNotFound = errors.New("not found")
)

// Filter picks unsettled events. An empty field picks all.
type Filter struct {
	Consumer string `json:"consumer,omitempty"`
	Key      string `json:"key,omitempty"`
	EventID  string `json:"event_id,omitempty"`
	State    string `json:"state,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Type     string `json:"type,omitempty"`
	// Since picks the events received at or after this time.
	Since time.Time `json:"since,omitzero"`
	// Cause is a [Cause.Code].
	Cause string `json:"cause,omitempty"`
	// ID is an [Unsettled.ID].
	ID string `json:"id,omitempty"`
	// Revision is an [Unsettled.Revision]: the event must still be as it was shown.
	Revision string `json:"revision,omitempty"`
}

// States returns the states of unsettled events.
func States() []string { return texts(order.Held, order.Retrying, order.Parked) }

// Reasons returns the reasons for which an event may be unsettled.
func Reasons() []string {
	return texts(order.Predecessor, order.Failed, order.UnknownType, order.UnknownVersion, order.Invalid,
		order.Conflict, order.SequenceTaken, order.ForeignProducer, order.Malformed, order.TooLarge)
}

func texts[T ~string](values ...T) (all []string) {
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}

// criterion is a field of a filter: its flag, its value and its test of holdfast.pending p.
type criterion struct{ flag, value, test string }

func (f Filter) criteria() []criterion {
	var since string
	if !f.Since.IsZero() {
		since = f.Since.Format(time.RFC3339Nano)
	}
	return slices.DeleteFunc([]criterion{
		{"consumer", f.Consumer, "p.consumer = (select id from holdfast.consumer where name = $%d)"},
		{"key", f.Key, "p.key = $%d"},
		{"event-id", f.EventID, "p.event_id = $%d"},
		{"state", f.State, "p.state = $%d"},
		{"reason", f.Reason, "p.reason = $%d"},
		{"type", f.Type, "p.type = $%d"},
		{"since", since, "p.received_at >= (select $%d::text::timestamptz)"},
		{"cause", f.Cause, "p.cause = $%d"},
		{"id", f.ID, "p.id = $%d::text::uuid"},
		{"revision", f.Revision, "p.xmin::text = $%d"},
	}, func(c criterion) bool { return c.value == "" })
}

// String returns the filter as flags of the holdfast tool, quoted for a shell.
func (f Filter) String() string {
	var flags []string
	for _, c := range f.criteria() {
		flags = append(flags, "--"+c.flag, shellQuote(c.value))
	}
	return strings.Join(flags, " ")
}

// where checks the filter, so that a slip of the keyboard doesn't read as "nothing
// is stuck", and returns it as a condition on holdfast.pending p.
func (o *Operator) where(ctx context.Context, f Filter) (condition string, args []any, err error) {
	switch {
	case f.State != "" && !slices.Contains(States(), f.State):
		return "", nil, fmt.Errorf("%w: the state %q is none of %v", ErrBadRequest, f.State, States())
	case f.Reason != "" && !slices.Contains(Reasons(), f.Reason):
		return "", nil, fmt.Errorf("%w: the reason %q is none of %v", ErrBadRequest, f.Reason, Reasons())
	case f.ID != "" && uuid.Validate(f.ID) != nil:
		return "", nil, fmt.Errorf("%w: the id %q is not a UUID; did you mean the event id?", ErrBadRequest, f.ID)
	case f.Consumer != "":
		if _, err := o.consumer(ctx, f.Consumer); err != nil {
			return "", nil, err
		}
	}
	condition = "true"
	for _, c := range f.criteria() {
		if !utf8.ValidString(c.value) || strings.ContainsRune(c.value, 0) {
			return "", nil, fmt.Errorf("%w: the %s %q is not text", ErrBadRequest, c.flag, c.value)
		}
		args = append(args, c.value)
		condition += " and " + fmt.Sprintf(c.test, len(args))
	}
	return condition, args, nil
}

// registered is a row of holdfast.consumer.
type registered struct {
	id    int32
	name  string
	rules order.Rules
	// rebuilds and successor are other consumers' ids, or 0.
	rebuilds, successor int32
}

// findConsumer returns pgx.ErrNoRows if no consumer meets the condition.
func findConsumer[T string | int32](ctx context.Context, pool *pgxpool.Pool, condition string, value T) (c registered, err error) {
	err = pool.QueryRow(ctx, `
		select id, name, contract, scope, producers, first, coalesce(rebuilds, 0), coalesce(successor, 0)
		from holdfast.consumer where `+condition, value).
		Scan(&c.id, &c.name, &c.rules.Contract, &c.rules.Scope, &c.rules.Producers, &c.rules.First, &c.rebuilds, &c.successor)
	return c, err
}

func (o *Operator) consumer(ctx context.Context, name string) (c registered, err error) {
	if name == "" {
		return c, fmt.Errorf("%w: name a consumer", ErrBadRequest)
	}
	c, err = findConsumer(ctx, o.pool, "name = $1", name)
	if !errors.Is(err, pgx.ErrNoRows) {
		return c, err
	}
	names, err := o.ConsumerNames(ctx)
	if err != nil {
		return c, err
	}
	return c, fmt.Errorf("%w: no consumer is named %q; this database has %q", ErrNotFound, name, names)
}

// ConsumerNames returns the names of all consumers, sorted.
func (o *Operator) ConsumerNames(ctx context.Context) ([]string, error) {
	rows, _ := o.pool.Query(ctx, `select name from holdfast.consumer order by name`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// selectAll returns a query's rows, with the columns in the order of T's fields.
func selectAll[T any](ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) ([]T, error) {
	rows, _ := pool.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

var shellWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// shellQuote makes one word of any text. Characters that a terminal would act on
// are spelt as bytes, in the $'...' form.
func shellQuote(text string) string {
	if shellWord.MatchString(text) {
		return text
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var word strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&word, `\%03o`, b)
		} else {
			word.WriteByte(b)
		}
	}
	return "$'" + word.String() + "'"
}
