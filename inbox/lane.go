package inbox

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/sqltx"
)

// The caps on a batch. The caller's backlog bounds it too.
const (
	firstBatch = 2048
	maxBatch   = 32768
	// A row's versions can't be pruned until the commit, so each further update of
	// it in one transaction is slower. Folds store a row once.
	maxSQLBatch = 4096
	// A stream takes more memory than an event, and gains nothing from a larger batch.
	maxBatchStreams = 16384
	maxBatchBytes   = 32 << 20
	maxBatchTime    = time.Second
)

// Lane runs one transaction at a time. It is not safe for concurrent use.
type Lane struct {
	in      *Inbox
	counter counter
	tag     string
	// limit caps the next batch's items, and its handler runs.
	limit int
	// afterFailure is the limit once the failure that was just found is committed.
	afterFailure int
	// wary counts the batches that will still look up all their ids, because one
	// that seemed new was not.
	wary    int
	stalled atomic.Pointer[string]
	spare   spare
}

// spare is the memory of a batch that the next one can use again.
type spare struct {
	// entries has one entry for each item, and then one for each stored event that was loaded.
	entries []entry
	known   map[ident.ID]known // inbox rows, as the batch will leave them
	opened  []stream
	streams map[ident.ID]*stream
	// folded lists the keys of fold handlers, mostly once each.
	folded []folding
}

// withRoom returns an empty slice that has room for size elements, and little more.
func withRoom[T any](spare []T, size int) []T {
	if cap(spare) >= size {
		return spare[:0]
	}
	return make([]T, 0, size+size/16)
}

// emptied keeps the room, and lets go of the items.
func (s spare) emptied() spare {
	clear(s.entries)
	clear(s.opened)
	clear(s.streams)
	clear(s.folded)
	s.folded = s.folded[:0]
	return s
}

// NewLane adds a lane.
func (in *Inbox) NewLane(ctx context.Context) (*Lane, error) {
	l := &Lane{in: in, limit: firstBatch}
	l.counter.id = ident.Random()
	l.tag = transactionTag(l.counter.id, in.settings.HandlerTimeout)
	if err := in.exchange(ctx, func(s *sqltx.Session) { in.addCounter(s, &l.counter) }); err != nil {
		return nil, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lanes = append(in.lanes, l)
	return l, nil
}

// Stalled says what the lane's transaction has long been waiting for, or "". Any
// goroutine may call it.
func (l *Lane) Stalled() string {
	if why := l.stalled.Load(); why != nil {
		return *why
	}
	return ""
}

// Result describes a committed transaction.
type Result struct {
	// Done is how many items, from the first, are now settled or stored.
	Done int
	// Again continue the releases that the transaction had no room to finish.
	Again []*Item
	// NextDue is the time until the earliest retry that it scheduled, or 0.
	NextDue time.Duration

	fates []int8
}

// Outcome says what became of one of the items that are done: "applied", "duplicate",
// "ignored" or "stale"; or "held", "retrying" or "parked", with the reason.
func (r Result) Outcome(item int) (outcome, reason string) {
	if r.fates[item] < 0 { // a due stream
		return "", ""
	}
	f := fates[r.fates[item]]
	return string(f.outcome), string(f.reason)
}

// Process commits one transaction for some of the items, from the first, and at
// least one. A failing event is no error: its failure is part of the commit. An
// error means that the lane can't work at present; offer the same items again.
func (l *Lane) Process(ctx context.Context, items []*Item) (Result, error) {
	collisions, serial := 0, false
	for {
		if !serial && l.in.contention.serial() {
			serial = true
			l.in.contention.turn.Lock()
			defer l.in.contention.turn.Unlock()
		}
		b := l.newBatch(items)
		b.collided = collisions > 0
		started := time.Now()
		result, err := l.run(ctx, b)
		if err == nil {
			l.adapt(b, result, time.Since(started))
			return result, nil
		}
		if ctx.Err() != nil {
			return Result{}, ctx.Err()
		}
		if errors.Is(err, errCollision) {
			l.wary = 16
			if collisions++; collisions > 3 {
				l.shrink(b, 2) // someone else is working on the same records
			}
			continue
		}
		if items, err = l.recover(ctx, b, items, err); err != nil {
			return Result{}, err
		}
	}
}

func (l *Lane) adapt(b *batch, result Result, took time.Duration) {
	l.counter.commits.Store(b.commits)
	l.wary = max(l.wary-1, 0)
	if len(b.items) > smallBatch { // an idle lane lets go of it
		l.spare = b.emptied()
	}
	switch {
	case l.afterFailure > 0:
		l.limit, l.afterFailure = l.afterFailure, 0
	case b.overtime.Load():
		l.limit = max(int(b.runs.Load()), 1)
	case took > 3*maxBatchTime:
		l.shrink(b, 2)
	case b.limit == l.limit && result.Done == len(b.items) && 2*max(b.weight, int(b.runs.Load())) > l.limit:
		l.limit = min(2*l.limit, maxBatch)
	}
	if b.sqlRuns > smallBatch {
		l.limit = min(l.limit, maxSQLBatch)
	}
}

func (l *Lane) shrink(b *batch, by int) {
	l.limit = max(min(l.limit, max(len(b.items), int(b.runs.Load())))/by, 1)
}

// recover prepares the next try after a rollback, and returns its items. It
// returns an error if trying again at once would be of no use.
func (l *Lane) recover(ctx context.Context, b *batch, items []*Item, err error) ([]*Item, error) {
	if errors.Is(err, ErrOutdated) || errors.Is(err, ErrPaused) {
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
