package inbox

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/order"
)

// Verb is an action on unsettled events.
type Verb string

const (
	// Retry gives events fresh attempts. One whose number is passed, whose id is
	// taken or whose key is another producer's needs [Request.Force]. One that is
	// to be skipped is left alone.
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
	// move no position. A conflict whose first copy was discarded takes its place in the
	// order instead, unless its number is passed.
	Force bool
	Intent
}

// Act picks events once, and then changes those that are still as they were picked:
// one that fails again during a retry is not retried twice. It returns when the wishes
// are stored, which may be before an instance has carried them out. An action that
// is cut short keeps what it has done, and can be repeated. What a replaced consumer
// has left is picked only by a discard.
func (o *Operator) Act(ctx context.Context, r Request) (Report, error) {
	if err := r.check(); err != nil {
		return Report{}, err
	}
	where, args, err := inboxdb.Filter(r.Filter).Where(ctx, o.pool)
	if err != nil {
		return Report{}, err
	}
	if r.Verb != Discard { // the others need an instance, and a replaced consumer has none
		where += ` and p.consumer not in (select id from holdfast.consumer where successor is not null)`
	}
	if r.Verb == AcceptGap {
		return o.acceptGaps(ctx, r, where, args)
	}
	return o.act(ctx, r, where, args...)
}

// act acts on the rows p of holdfast.pending that meet a condition.
func (o *Operator) act(ctx context.Context, r Request, where string, args ...any) (Report, error) {
	// A line's front comes last, so that nothing picked is released before its own step.
	all, err := inboxdb.SelectAll[picked](ctx, o.pool, `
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
		return p.Reason == order.Predecessor || p.Request == "skip" || p.Request == "force" || p.Request == "recall" && !r.Force
	case Skip:
		return p.Request == "skip"
	default:
		return false
	}
}
