package inbox

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/order"
)

// recordDecisionsSQL records the verb $2 for the pending rows $1, and $3 for those that are
// in no line. A null verb records nothing.
const recordDecisionsSQL = `
	insert into holdfast.decision (first_copy, fingerprint, record_time, "offset", partition, consumer, verb, event_id, topic)
	select case when p.reason = 'conflict' then p.line when p.stream is not null then p.id end,
	       i.fingerprint, p.record_time, p."offset", p.partition, p.consumer, verb, p.event_id, p.topic
	from holdfast.pending p join holdfast.inbox i on i.id = p.id,
	lateral (select case when p.turn is not null then $2::text else $3::text end) decided(verb)
	where p.id = any ($1) and verb is not null`

func (r Request) queueDecisions(b *pgx.Batch, ids [][16]byte) {
	switch {
	case r.Verb != Retry: // a skip outside the lines moves no position, and must move none in a rebuild
		b.Queue(recordDecisionsSQL, ids, r.Verb, Discard)
	case r.Force:
		b.Queue(recordDecisionsSQL, ids, nil, "force")
	}
}

// RepeatDecisions does to a rebuild's unsettled events what operators did to them in the live
// consumer. They wait for it, so one instance should call it about once a second, while
// [Inbox.Rebuilding] returns a rebuild.
func (in *Inbox) RepeatDecisions(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute) // what it has done by then stays done
	defer cancel()
	self := inboxdb.Consumer{ID: in.id, Name: in.consumer.Name, Rules: in.consumer.Rules, Rebuilds: in.live.ID}
	_, err := NewOperator(in.pool).repeatDecisions(ctx, self, in.live)
	return err
}

// repeatDecisions acts as an operator would, and returns how many things it changed.
func (o *Operator) repeatDecisions(ctx context.Context, rebuild, live inboxdb.Consumer) (done int, err error) {
	var needed bool
	err = o.pool.QueryRow(ctx, `
		select exists (select from holdfast.pending where consumer = $1) and (
		       exists (select from holdfast.decision where consumer = $2) or exists (select from holdfast.skipped))`,
		rebuild.ID, live.ID).Scan(&needed)
	if err != nil || !needed {
		return 0, err
	}
	intent := Intent{Who: "holdfast", Why: fmt.Sprintf("as was decided for %s, which it rebuilds", live.Name)}
	const untried = `p.turn is null and p.request is null and p.attempts = 0`
	for _, step := range []repetition{
		{Request: Request{Verb: Discard}, ours: `true`, decided: "discard"},
		{Request: Request{Verb: Skip}, ours: `p.request is distinct from 'skip'`, decided: "skip"},
		{Request: Request{Verb: Retry, Force: true}, ours: untried, decided: "force", unless: `true`},
		// A correction that came after a discard there may have come before it here.
		{Request: Request{Verb: Retry}, ours: untried + ` and p.reason = 'conflict'`, unless: `p.reason = 'conflict' and p.request is null`},
	} {
		events, err := step.pick(ctx, o.pool, rebuild)
		if err != nil {
			return done, err
		}
		if len(events) == 0 {
			continue
		}
		step.Filter.Consumer, step.Intent = rebuild.Name, intent
		report, err := o.act(ctx, step.Request, `p.id = any ($1) and `+step.ours, idsOf(events))
		if done += report.Done + report.Changed; err != nil {
			return done, err
		}
	}
	if rebuild.Rules.Contract != order.Contiguous && rebuild.Rules.Contract != order.Chained {
		return done, nil
	}
	report, err := o.repeatGaps(ctx, rebuild, live, intent)
	return done + report.Done + report.Changed, err
}

// repetition is an action on those pending rows p of a rebuild that meet the condition ours.
type repetition struct {
	Request
	ours string
	// decided, if set, is the verb that the live consumer must have recorded for the event.
	decided string
	// unless, if set, is a condition that its pending row p in the live consumer must not meet.
	unless string
}

func (r repetition) pick(ctx context.Context, db querier, rebuild inboxdb.Consumer) ([]sighted, error) {
	events, err := pendingIn(ctx, db, rebuild.ID, r.ours)
	var others []sighted
	if err == nil && len(events) > 0 && r.decided != "" {
		others, err = decidedIn(ctx, db, rebuild.Rebuilds, r.decided)
		events, _ = match(events, others)
	}
	if err == nil && len(events) > 0 && r.unless != "" {
		others, err = pendingIn(ctx, db, rebuild.Rebuilds, r.unless)
		_, events = match(events, others)
	}
	return events, err
}

// repeatGaps moves waiting streams past the numbers that the live consumer gave up on.
func (o *Operator) repeatGaps(ctx context.Context, rebuild, live inboxdb.Consumer, intent Intent) (Report, error) {
	type waiting struct {
		ID            ident.ID
		Key, Producer string
		Position      int64
	}
	streams, err := inboxdb.SelectAll[waiting](ctx, o.pool, `
		select id, key, producer, position from holdfast.stream
		where id in (select stream from holdfast.pending where consumer = $1 and turn is not null) order by id`, rebuild.ID)
	if err != nil {
		return Report{}, err
	}
	ours, theirs, positions := make([][16]byte, len(streams)), make([][16]byte, len(streams)), make([]int64, len(streams))
	for i, s := range streams {
		ours[i], theirs[i], positions[i] = s.ID, ident.Stream(live.ID, s.Key, s.Producer), s.Position
	}
	gaps, err := inboxdb.SelectAll[gap](ctx, o.pool, `
		select u.ours, u.ours, u.position, k.last + 1
		from unnest($1::uuid[], $2::uuid[], $3::int8[]) u(ours, theirs, position)
		join holdfast.skipped k on k.stream = u.theirs and u.position + 1 between k.first and k.last order by 1`, ours, theirs, positions)
	if err != nil {
		return Report{}, err
	}
	request := Request{Verb: AcceptGap, Filter: Filter{Consumer: rebuild.Name}, Intent: intent}
	return o.run(ctx, request.job(len(gaps), func(tx pgx.Tx, _ int64, from, to int) (int, error) {
		return passGaps(ctx, tx, gaps[from:to])
	}), Report{})
}
