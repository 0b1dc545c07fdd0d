package inbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/order"
)

// progress is what one look found out about a number.
type progress struct {
	outcome WaitOutcome
	err     error
	cause   WaitError // while there is neither
}

func (p progress) final() bool { return p.outcome != "" || p.err != nil }

func stillWaiting(sequence int64, format string, args ...any) progress {
	return progress{cause: WaitError{WaitingFor: sequence, Detail: fmt.Sprintf(format, args...)}}
}

// standing is an unsettled event's part in a wait. A parked one ends it.
func standing(sequence int64, state order.Outcome, reason order.Reason, detail string) progress {
	p := stillWaiting(sequence, "sequence %d is %s (%s): %s", sequence, state, reason, detail)
	p.cause.State, p.cause.Reason = string(state), string(reason)
	if state == order.Parked {
		p.cause.err = ErrParked
		p.err = &p.cause
	}
	return p
}

// progressReader reads where a consumer's streams stand.
type progressReader struct {
	pool *pgxpool.Pool
	name string

	id       int32
	rules    order.Rules
	loadedAt time.Time
}

// read looks at all the waits, with a fixed number of queries.
func (r *progressReader) read(waits []*awaited) []progress {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	found := make([]progress, len(waits))
	err := r.loadConsumer(ctx)
	numbered := err != nil || r.rules.Numbered()
	if err == nil && numbered {
		err = r.readStreams(ctx, waits, found)
	}
	for i, a := range waits {
		switch {
		case !numbered:
			found[i].err = fmt.Errorf("consumer %q has the order %s, which has no numbers to wait for", r.name, r.rules.Contract)
		case errors.Is(err, pgx.ErrNoRows), fault.Code(err) == "42P01": // no such table
			found[i] = stillWaiting(a.Sequence, "consumer %q has never run on this database", r.name)
		case err != nil:
			found[i] = stillWaiting(a.Sequence, "the database can't be read: %s", fault.Detail(err))
		}
	}
	return found
}

// loadConsumer trusts what it knows for a second: a restore or a swap may give the name another id.
func (r *progressReader) loadConsumer(ctx context.Context) error {
	if time.Since(r.loadedAt) < time.Second {
		return nil
	}
	c, err := inboxdb.Find(ctx, r.pool, "id = (select coalesce(successor, id) from holdfast.consumer where name = $1)", r.name)
	if err == nil {
		r.id, r.rules, r.loadedAt = c.ID, c.Rules, time.Now()
	}
	return err
}

const waitStreamsSQL = `
	select w.n - 1, s.position, s.owner, s.top is not null, s.contenders,
	       coalesce((select k.last >= w.sequence from holdfast.skipped k
	                 where k.stream = s.id and k.first <= w.sequence order by k.first desc limit 1), false)
	from unnest($1::uuid[], $2::int8[]) with ordinality w(stream, sequence, n)
	join lateral (select * from holdfast.stream where id = w.stream limit 1) s on true`

func (r *progressReader) readStreams(ctx context.Context, waits []*awaited, found []progress) error {
	streams, sequences := make([][16]byte, len(waits)), make([]int64, len(waits))
	for i, a := range waits {
		key, producer := r.rules.Stream(a.Key, a.Producer)
		streams[i], sequences[i] = ident.Stream(r.id, key, producer), a.Sequence
		found[i] = r.judge(a.WaitFor, r.rules.NewStream().Position, nil, false)
	}
	var (
		i                int
		position         int64
		owner            *string
		waiting, skipped bool
		contenders       []byte
		lines            waitLines
	)
	rows, _ := r.pool.Query(ctx, waitStreamsSQL, streams, sequences)
	_, err := pgx.ForEachRow(rows, []any{&i, &position, &owner, &waiting, &contenders, &skipped}, func() error {
		if found[i] = r.judge(waits[i].WaitFor, position, owner, skipped); found[i].final() || !waiting {
			return nil
		}
		for _, producer := range r.lineNames(waits[i].Producer, owner, contenders) {
			lines.ids = append(lines.ids, ident.Line(streams[i], producer))
			lines.waits = append(lines.waits, i)
		}
		return nil
	})
	if err != nil || len(lines.ids) == 0 {
		return err
	}
	return r.readFronts(ctx, lines, waits, found)
}

// judge says what a stream's row alone tells of a number.
func (r *progressReader) judge(event WaitFor, position int64, owner *string, skipped bool) progress {
	switch {
	case owner != nil && event.Producer != "" && r.rules.Line(event.Producer) != *owner:
		return standing(event.Sequence, order.Parked, order.ForeignProducer, order.ForeignDetail(*owner))
	case event.Sequence <= position && skipped:
		return progress{outcome: WaitSkipped}
	case event.Sequence <= position:
		return progress{outcome: WaitApplied}
	}
	next := event.Sequence
	if r.rules.Contract == order.Contiguous {
		next = position + 1
	}
	return stillWaiting(next, "consumer %q has settled up to sequence %d, and waits for %d", r.name, position, next)
}

// lineNames returns the producers in whose lines the event may have to wait.
func (r *progressReader) lineNames(producer string, owner *string, contenders []byte) []string {
	switch {
	case owner != nil:
		return []string{*owner}
	case producer != "":
		return []string{r.rules.Line(producer)}
	}
	return strings.Split(strings.TrimSuffix(string(contenders), "\x00"), "\x00")
}

// waitLines are lines, each with the index of the wait that it may hold up.
type waitLines struct {
	ids   [][16]byte
	waits []int
}

// An event with an operator's request is about to move, whatever its state.
const waitFrontsSQL = `
	select w.wait, f.sequence, f.state, f.reason, coalesce(f.detail, '')
	from unnest($1::uuid[], $2::int4[]) w(line, wait)
	join lateral (select sequence, state, reason, detail, request from holdfast.pending
	              where line = w.line and turn is not null order by turn limit 1) f
	  on f.state <> 'held' and f.request is null`

// readFronts finds the waits that a failing or parked event holds up.
func (r *progressReader) readFronts(ctx context.Context, lines waitLines, waits []*awaited, found []progress) error {
	var (
		i        int
		sequence int64
		front    order.Status
	)
	rows, _ := r.pool.Query(ctx, waitFrontsSQL, lines.ids, lines.waits)
	_, err := pgx.ForEachRow(rows, []any{&i, &sequence, &front.Outcome, &front.Reason, &front.Detail}, func() error {
		if sequence <= waits[i].Sequence && !found[i].final() {
			found[i] = standing(sequence, front.Outcome, front.Reason, front.Detail)
		}
		return nil
	})
	return err
}
