package inbox

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/sqltx"
)

// judge says what a failed transaction means: a blame, a collision, or an error of
// some kind.
func (b *batch) judge(err error, disconnected bool) error {
	if _, blamed := errors.AsType[*blame](err); blamed || halts(err) {
		return err
	}
	owner := sqltx.Owner(err)
	switch kind := fault.Of(err); {
	case fault.Code(err) == fault.LockNotAvailable && !b.serial:
		return errContended
	case kind >= fault.Trouble:
		return err
	case disconnected:
		return fault.Mark(fault.Interruption, err)
	case b.collision(err, owner):
		return errCollision
	case owner != sqltx.Engine:
		return b.entries[owner].run.blame(err)
	}
	return b.blameOnly(err)
}

// collision reports whether an error is an insert of ours that lost a race. Where
// it could be the event's own doing, it gets the benefit of the doubt once.
func (b *batch) collision(err error, owner int) bool {
	if fault.Code(err) != fault.UniqueViolation {
		return false
	}
	if owner != sqltx.Engine {
		return !b.collided && b.entries[owner].handler.Table != nil
	}
	return !b.collided || fault.InSchema(err, "holdfast") || b.folds.Folded(err)
}

// recover prepares the next try after a rollback, and returns its items. It
// returns an error if trying again at once would be of no use.
func (l *Lane) recover(ctx context.Context, b *batch, items []*Item, err error) ([]*Item, error) {
	if halts(err) {
		return nil, err
	}
	if blamed, ok := errors.AsType[*blame](err); ok {
		// Commit up to the failure, which the rerun records without running it. That
		// needs no savepoints, and costs little while batches end near failures.
		trigger := items[blamed.item]
		trigger.failures = append(trigger.failures, blamed.failure)
		l.limit = max(weigh(items[:blamed.item+1]), int(b.runs.Load()))
		l.afterFailure = max(l.limit/4, 16)
		return items[:blamed.item+1], nil
	}
	switch fault.Of(err) {
	case fault.Deadlock:
		if !l.in.contention.serialise() && b.serial {
			l.shrink(b, 2) // its rival is not one of this consumer's lanes
		}
		return items, nil
	case fault.Interruption:
		if b.runs.Load() > 0 && l.in.healthy(ctx) {
			l.in.suspects.record(b.marks, b.caution.isolated(), err)
		}
	case fault.Failure, fault.Permanent:
		if b.runs.Load() > 1 { // some event is to blame, and a batch of one will tell which
			l.shrink(b, 8)
			return items, nil
		}
	case fault.Trouble:
	}
	l.limit = max(l.limit/2, min(l.limit, 64))
	return nil, err
}

// blame is a failure that took the transaction with it.
type blame struct {
	item int // whose turn it was
	failure
}

func (b *blame) Error() string { return b.result.Detail }

// failure stands in for a run, while the event and its stream are as they were then.
type failure struct {
	circumstances
	result order.Result
}

type circumstances struct {
	id       ident.ID
	attempts int
	position int64
}

const anyPosition = math.MinInt64

func (it *Item) failure(now circumstances) (order.Result, bool) {
	at := slices.IndexFunc(it.failures, func(f failure) bool {
		return f.id == now.id && f.attempts == now.attempts && (f.position == now.position || f.position == anyPosition)
	})
	if at < 0 {
		return order.Result{}, false
	}
	return it.failures[at].result, true
}

// errCollision is an insert that lost to another transaction's. Deciding again
// with that transaction's rows in view resolves it.
var errCollision = errors.New("another transaction wrote the same row")
