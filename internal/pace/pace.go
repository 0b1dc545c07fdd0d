// Package pace has the two ways in which Holdfast's loops wait.
package pace

import (
	"context"
	"time"
)

// Signal wakes a loop. Wakes that come while it is busy merge into one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Sleep waits for the duration or the signal, which may be nil. It reports whether
// the context is still alive.
func Sleep(ctx context.Context, d time.Duration, s Signal) bool {
	select {
	case <-ctx.Done():
	case <-s:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Backoff waits longer after each failure in a row, from 50 ms up to 2 s.
type Backoff struct{ delay time.Duration }

// Wait reports whether the context is still alive.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.delay = min(max(2*b.delay, 50*time.Millisecond), 2*time.Second)
	return Sleep(ctx, b.delay, nil)
}

// Reset notes a success.
func (b *Backoff) Reset() { b.delay = 0 }
