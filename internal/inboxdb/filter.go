package inboxdb

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/order"
)

// Filter has the fields of inbox.Filter, which documents them and converts to it.
type Filter struct {
	Consumer, Key, EventID, State, Reason, Type string
	Since                                       time.Time
	Cause, ID, Revision                         string
}

// States returns the states of unsettled events.
func States() []string { return texts(order.Held, order.Retrying, order.Parked) }

var reasons = []order.Reason{
	order.Predecessor, order.Failed, order.UnknownType, order.UnknownVersion, order.Invalid,
	order.Conflict, order.SequenceTaken, order.ForeignProducer, order.Malformed, order.TooLarge,
}

// Reasons returns the reasons for which an event may be unsettled.
func Reasons() []string { return texts(reasons...) }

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
		flags = append(flags, "--"+c.flag, ShellQuote(c.value))
	}
	return strings.Join(flags, " ")
}

// Where checks the filter, so that a slip of the keyboard doesn't read as "nothing
// is stuck", and returns it as a condition on holdfast.pending p.
func (f Filter) Where(ctx context.Context, pool *pgxpool.Pool) (condition string, args []any, err error) {
	switch {
	case f.State != "" && !slices.Contains(States(), f.State):
		return "", nil, fmt.Errorf("%w: the state %q is none of %v", ErrBadRequest, f.State, States())
	case f.Reason != "" && !slices.Contains(Reasons(), f.Reason):
		return "", nil, fmt.Errorf("%w: the reason %q is none of %v", ErrBadRequest, f.Reason, Reasons())
	case f.ID != "" && uuid.Validate(f.ID) != nil:
		return "", nil, fmt.Errorf("%w: the id %q is not a UUID; did you mean the event id?", ErrBadRequest, f.ID)
	case f.Consumer != "":
		if _, err := Named(ctx, pool, f.Consumer); err != nil {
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
