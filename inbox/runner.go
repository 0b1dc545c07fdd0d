package inbox

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/fold"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/spec"
)

// run is one run of an event's handler. It doesn't change once the watcher can see it.
type run struct {
	item int // whose turn it was
	circumstances
}

func (r *run) blame(err error) error { return &blame{r.item, failure{r.circumstances, failed(err)}} }

func failed(err error) order.Result {
	result := order.Result{Outcome: order.Retrying, Reason: order.Failed, Detail: fault.Detail(err), Attempts: 1}
	if fault.Of(err) == fault.Permanent {
		result.Outcome = order.Parked
	}
	return result
}

// blameOnly blames an error that names no event on the batch's event, if it ran only one.
func (b *batch) blameOnly(err error) error {
	if b.runs.Load() == 1 {
		return b.last.Load().blame(err)
	}
	return err
}

func (b *batch) blameCurrent(err error) error {
	if current := b.current.Load(); current != nil {
		return current.blame(err)
	}
	return err
}

// runner is the batch as the core sees it.
type runner batch

func (r *runner) Knows(e *order.Event) bool { return r.in.consumer.Knows(r.entries[e.Ref].kind()) }

func (e *entry) kind() spec.Kind {
	if e.row != nil {
		return e.row.kind
	}
	return e.item.kind()
}

func (r *runner) Run(event *order.Event) order.Result {
	b := (*batch)(r)
	e := &b.entries[event.Ref]
	switch {
	case b.err != nil, b.full() && e.claim != forced: // a forced event has no line to wait in
		return order.Result{}
	case e.item == nil:
		e.stream.starved = new(b.in.consumer.Rules.Line(e.Producer))
		return order.Result{}
	case b.awaitsLive(e):
		return order.Result{After: askLiveAfter(e.item), Detail: "the live consumer has not settled it"}
	case e.item.problem != nil: // the decoder or its limits have changed since it was stored
		return order.Result{Outcome: order.Parked, Reason: order.Invalid, Detail: e.item.problem.detail}
	case e.handler == nil:
		return b.in.consumer.Unhandled(e.kind())
	}
	e.run = run{b.turn, circumstances{e.id, e.Attempts, e.stream.Position}}
	if result, known := b.items[b.turn].failure(e.run.circumstances); known {
		return result
	}
	if result, known := b.hungBinding(e); known {
		return result
	}
	if deaths := b.caution.deaths; deaths > 0 {
		b.caution.deaths = 0
		result := failed(fmt.Errorf("this event's transaction ended %d times, at last with nothing beside it: %s", deaths, b.caution.cause))
		result.Attempts = deaths
		return result
	}

	b.runs.Add(1)
	b.last.Store(&e.run)
	b.current.Store(&e.run)
	result := b.handle(e)
	b.current.Store(nil)
	if b.err == nil && b.session.Crowded() {
		b.err = b.session.Flush()
	}
	return result
}

// handle runs an event's handler. It sets b.err if the transaction can't go on.
func (b *batch) handle(e *entry) order.Result {
	if err := b.bind(e); err != nil {
		if fault.Of(err) >= fault.Trouble {
			b.err = err
		}
		return order.Result{Outcome: order.Parked, Reason: order.Invalid, Detail: fault.Detail(err)}
	}
	token, repeat := b.token(e)
	b.scope = spec.Scope{
		Owner: e.Ref, Record: &e.item.record, Envelope: &e.item.envelope, ReceivedAt: e.item.receivedAt,
		Attempt: e.Attempts + 1, Repeat: repeat, Replayed: e.live == liveSettled, Folds: b.folds,
	}
	if e.handler.Table == nil {
		b.scope.SQL, b.sqlRuns = b.session.Start(e.Ref), b.sqlRuns+1
		b.scope.SQL.Consumer, b.scope.SQL.EventID, b.scope.SQL.Replayed = b.in.consumer.Name, e.item.envelope.ID, b.scope.Replayed
	}
	clean, err := true, b.runHandler(e)
	e.call = nil // its payload needn't wait for the commit
	if b.scope.SQL != nil {
		clean, err = b.scope.SQL.Finish(err)
	}
	switch {
	case b.session.Err() != nil: // an earlier event's statement, perhaps
		b.err = b.session.Err()
	case b.ctx.Err() != nil:
		b.err = b.ctx.Err()
	case err == nil:
		b.remember(token)
		return order.Result{Outcome: order.Applied}
	case fault.Of(err) >= fault.Trouble, b.session.Closed() && !gaveUp(err):
		b.err = err
	case !clean:
		b.err = e.run.blame(err)
	default:
		return failed(err)
	}
	return order.Result{}
}

// gaveUp reports whether a handler's own context ended its statement, and with it the connection.
func gaveUp(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// bind decodes an event's payload, unless that is done.
func (b *batch) bind(e *entry) error {
	if e.call != nil {
		return nil
	}
	return b.in.protect(func() (err error) {
		e.call, err = e.handler.Bind(&e.item.envelope)
		return err
	})
}

// protect turns a panic in users' code into an error.
func (in *Inbox) protect(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			if in.panics.Add(1) <= 10 {
				in.log.Error("a handler panicked", "stack", string(debug.Stack()))
			}
		}
	}()
	return call()
}

// mayRun reports whether an event could get its turn in this transaction.
func (b *batch) mayRun(e *entry) bool {
	if e.handler == nil || e.item == nil || e.item.problem != nil || e.Outcome == order.Duplicate || e.claim == conflicting {
		return false
	}
	line := e.stream.Line(b.in.consumer.Rules.Line(e.Producer))
	return e.claim == forced || line == nil || !line.Unloaded()
}

// folding is a key of a stream in a fold's table.
type folding struct {
	stream *stream
	table  *fold.Table
	key    string
}

// listFolded notes the row that an event will need, unless its stream's last event needed the same.
func (b *batch) listFolded(e *entry) {
	if e.handler == nil || e.handler.Table == nil {
		return
	}
	f := folding{e.stream, e.handler.Table, e.item.envelope.Key}
	if last := e.stream.listed; last.table != f.table || last.key != f.key {
		e.stream.listed, b.folded = f, append(b.folded, f)
	}
}

// upcoming lists the keys that the batch may fold into a table.
func (b *batch) upcoming(table *fold.Table) []string {
	keys := make([]string, 0, len(b.folded))
	for _, f := range b.folded {
		s := f.stream
		if blocked := s.Owned && len(s.Lines) == 1 && s.Lines[0].Unloaded(); f.table == table && !blocked {
			keys = append(keys, f.key)
		}
	}
	return keys
}
