package inbox

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
)

// Verb is an action on unsettled events.
type Verb string

const (
	// Retry gives events fresh attempts. One whose number is passed, whose id is
	// taken or whose key is another producer's needs [Request.Force].
	Retry Verb = "retry"
	// Skip settles events with no effect, each in its turn. One whose key goes on
	// moves no position.
	Skip Verb = "skip"
	// Discard drops events; their numbers stay owed. The same content again is a
	// duplicate, and corrected content may reuse the id.
	Discard Verb = "discard"
	// AcceptGap gives up on the missing numbers of the picked events' keys, up to
	// each key's first held event. Its report counts keys.
	AcceptGap Verb = "accept-gap"
)

// Request is an action on the events that a filter picks.
type Request struct {
	Verb Verb
	// Filter may be empty only for a retry without Force: nothing else can be done over.
	Filter Filter
	// Force makes a retry run the events that block nothing outside the order. They
	// move no position.
	Force bool
	Intent
}

// Act picks events once, and then changes those that are still as they were picked:
// one that fails again during a retry is not retried twice. It returns when the wishes
// are stored, which may be before an instance has carried them out. An action that
// is cut short keeps what it has done, and can be repeated.
func (o *Operator) Act(ctx context.Context, r Request) (Report, error) {
	if err := r.check(); err != nil {
		return Report{}, err
	}
	where, args, err := o.where(ctx, r.Filter)
	if err != nil {
		return Report{}, err
	}
	if r.Verb == AcceptGap {
		return o.acceptGaps(ctx, r, where, args)
	}
	// A line's front comes last, so that nothing picked is released before its own step.
	all, err := selectAll[picked](ctx, o.pool, `
		select p.id, p.xmin, p.turn is not null, p.reason, coalesce(p.request, ''),
		       case p.reason
		           when 'foreign_producer' then true
		           when 'sequence_taken' then exists (select from holdfast.stream where id = p.stream and position >= p.sequence)
		           when 'conflict' then not exists (select from holdfast.inbox where id = p.line and fingerprint is null)
		           else false end
		from holdfast.pending p where `+where+` order by p.stream, p.turn desc nulls first, p.received_at, p."offset"`, args...)
	if err != nil {
		return Report{}, err
	}
	report := Report{Matched: len(all)}
	todo := all[:0]
	for _, p := range all {
		switch {
		case r.needless(p):
			report.Needless++
		case r.Verb == Retry && p.NeedsForce && !r.Force:
			report.NeedForce++
		default:
			todo = append(todo, p)
		}
	}
	return o.run(ctx, r.job(len(todo), func(tx pgx.Tx, action int64, from, to int) (int, error) {
		return r.apply(ctx, tx, action, todo[from:to])
	}), report)
}

func (r Request) check() error {
	switch {
	case r.Verb != Retry && r.Verb != Skip && r.Verb != Discard && r.Verb != AcceptGap:
		return fmt.Errorf("%w: there is no action %q", ErrBadRequest, r.Verb)
	case r.Force && r.Verb != Retry:
		return fmt.Errorf("%w: only a retry can be forced", ErrBadRequest)
	case r.Filter == Filter{} && (r.Verb != Retry || r.Force):
		return fmt.Errorf("%w: this can't be undone, so pick the events, at least by consumer", ErrBadRequest)
	}
	return r.Intent.check()
}

func (r Request) job(total int, step func(pgx.Tx, int64, int, int) (int, error)) job {
	rest := r.Filter
	rest.Consumer = ""
	target := rest.String()
	if r.Force {
		target = strings.TrimSpace(target + " --force")
	}
	return job{Intent: r.Intent, command: string(r.Verb), consumer: r.Filter.Consumer, target: target, total: total, step: step}
}

// picked is a pending row as an action first saw it.
type picked struct {
	ID         ident.ID
	Revision   uint32
	InLine     bool
	Reason     order.Reason
	Request    string
	NeedsForce bool
}

func (r Request) needless(p picked) bool {
	switch r.Verb {
	case Retry:
		return p.Reason == order.Predecessor || p.Request == "force" || p.Request == "recall" && !r.Force
	case Skip:
		return p.Request == "skip"
	default:
		return false
	}
}

// apply acts on those of the rows that have not changed, and returns how many.
func (r Request) apply(ctx context.Context, tx pgx.Tx, action int64, rows []picked) (int, error) {
	ids, err := lockUnchanged(ctx, tx, rows)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	b := new(pgx.Batch)
	b.Queue(recordEventsSQL, ids, action)
	b.Queue(`
		update holdfast.stream set due_at = now()
		where id = any (array(select stream from holdfast.pending where id = any ($1) and turn is not null))`, ids)
	switch r.Verb {
	case Retry:
		queueRetry(b, ids, r.Force)
	case Skip:
		b.Queue(`update holdfast.pending set request = 'skip' where id = any ($1) and turn is not null`, ids)
		b.Queue(`delete from holdfast.pending where id = any ($1) and turn is null`, ids)
	default:
		if err := queueDiscard(ctx, tx, b, ids); err != nil {
			return 0, err
		}
	}
	return len(ids), tx.SendBatch(ctx, b).Close()
}

const recordEventsSQL = `
	insert into holdfast.action_event (action, sequence, consumer, key, event_id)
	select $2, sequence, consumer, key, event_id from holdfast.pending where id = any ($1)`

// lockUnchanged takes the locks in the engine's order: streams, then their pending rows.
func lockUnchanged(ctx context.Context, tx pgx.Tx, rows []picked) (unchanged [][16]byte, err error) {
	ids, revisions := make([][16]byte, len(rows)), make(map[[16]byte]uint32, len(rows))
	for i, p := range rows {
		ids[i], revisions[p.ID] = p.ID, p.Revision
	}
	_, err = tx.Exec(ctx, `
		select from holdfast.stream where id = any (array(select stream from holdfast.pending where id = any ($1)))
		order by id for update`, ids)
	if err != nil {
		return nil, err
	}
	var id [16]byte
	var revision uint32
	locked, _ := tx.Query(ctx, `select id, xmin from holdfast.pending where id = any ($1) order by id for update`, ids)
	_, err = pgx.ForEachRow(locked, []any{&id, &revision}, func() error {
		if revisions[id] == revision {
			unchanged = append(unchanged, id)
		}
		return nil
	})
	return unchanged, err
}

func queueRetry(b *pgx.Batch, ids [][16]byte, force bool) {
	request := "recall"
	if force {
		request = "force"
	}
	b.Queue(`
		update holdfast.pending set state = 'retrying', reason = 'failed', attempts = 0, retry_at = now(), request = null
		where id = any ($1) and turn is not null`, ids)
	// A conflict whose first copy was discarded takes over its id. Of several, one does.
	// The others stay conflicts, which are never offered to the order.
	b.Queue(`
		with heir as (
			select distinct on (p.line) p.id as pending, p.line, i.*
			from holdfast.pending p join holdfast.inbox i on i.id = p.id
			where p.id = any ($1) and p.reason = 'conflict' order by p.line, p.received_at, p."offset"),
		inherited as (
			update holdfast.inbox i
			set (fingerprint, stream, received_at, "offset", partition, topic) =
			    (h.fingerprint, h.stream, h.received_at, h."offset", h.partition, h.topic)
			from heir h where i.id = h.line and i.fingerprint is null returning h.pending)
		update holdfast.pending p
		set id = case when id in (select pending from inherited) then line else id end, request = $2, attempts = 0
		where id = any ($1) and turn is null and (reason <> 'conflict' or $2 = 'force' or id in (select pending from inherited))`,
		ids, request)
}

func queueDiscard(ctx context.Context, tx pgx.Tx, b *pgx.Batch, ids [][16]byte) error {
	var id, fingerprint [16]byte
	var consumer int32
	var eventID string
	var owners, variants [][16]byte
	rows, _ := tx.Query(ctx, `
		select p.id, p.consumer, p.event_id, i.fingerprint from holdfast.pending p join holdfast.inbox i on i.id = p.id
		where p.id = any ($1) and p.event_id is not null and i.fingerprint is not null`, ids)
	_, err := pgx.ForEachRow(rows, []any{&id, &consumer, &eventID, &fingerprint}, func() error {
		if id == ident.Event(consumer, eventID) {
			owners, variants = append(owners, id), append(variants, ident.Variant(id, event.Fingerprint(fingerprint)))
		}
		return nil
	})
	// The content stays known as a variant, and the id is free again.
	b.Queue(`
		insert into holdfast.inbox (id, fingerprint, stream, received_at, "offset", partition, consumer, topic)
		select u.variant, fingerprint, stream, received_at, "offset", partition, consumer, topic
		from unnest($1::uuid[], $2::uuid[]) u(id, variant) join holdfast.inbox using (id)
		order by u.variant on conflict do nothing`, owners, variants)
	b.Queue(`update holdfast.inbox set fingerprint = null, sequence = null where id = any ($1)`, owners)
	// Whoever wanted a freed place is decided again. In a chain, any later number may have.
	b.Queue(`
		update holdfast.pending rival set request = 'recall'
		from holdfast.pending p join holdfast.consumer c on c.id = p.consumer
		where p.id = any ($1) and p.turn is not null
		  and rival.line = p.line and rival.turn is null and rival.reason = 'sequence_taken' and rival.request is null
		  and (rival.sequence = p.sequence or c.contract = 'chained' and rival.sequence >= p.turn)`, ids)
	b.Queue(`delete from holdfast.pending where id = any ($1)`, ids)
	return err
}
