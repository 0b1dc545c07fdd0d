package inbox

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/sqltx"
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
		b.serial, b.collided = serial, collisions > 0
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
