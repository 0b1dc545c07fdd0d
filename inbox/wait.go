package inbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/pace"
)

// WaitFor names the event to wait for.
type WaitFor struct {
	Key      string
	Sequence int64
	// Producer is needed only where each producer has its own sequence.
	Producer string
}

// WaitOutcome says how a number was settled.
type WaitOutcome string

const (
	// WaitApplied says that the event took effect, or had none to take: its type is
	// ignored or, under Latest and Chained, a higher number has passed it.
	WaitApplied WaitOutcome = "applied"
	// WaitSkipped says that an operator gave up on the event or, under Latest, on the
	// higher one that passed it.
	WaitSkipped WaitOutcome = "skipped"
)

// ErrParked says that waiting is of no use until an operator, or a new handler, steps in.
var ErrParked = errors.New("an event is parked")

// WaitError says what a number that is not settled waits for. It wraps [ErrParked] or
// the context's error.
type WaitError struct {
	// WaitingFor is the sequence that is missing, failing or parked.
	WaitingFor int64
	// State and Reason are those of that event in holdfast.unsettled, if it has arrived.
	State, Reason string
	// Detail is a sentence that names the cause.
	Detail string

	err error
}

func (e *WaitError) Error() string { return fmt.Sprintf("%s: %s", e.err, e.Detail) }
func (e *WaitError) Unwrap() error { return e.err }

// Waiter waits for a consumer's progress. It needs only the consumer's database, so
// it works in any process. All its calls share one poller, which uses one connection
// at a time, and ends when nobody waits. It is safe for concurrent use.
type Waiter struct {
	reader progressReader // the poller's own
	joined pace.Signal

	mu      sync.Mutex
	waits   map[*awaited]struct{}
	polling bool
}

// awaited is one call of Wait.
type awaited struct {
	WaitFor
	since time.Time
	done  chan struct{}
	// These are guarded by the waiter's lock.
	polled time.Time
	latest progress
}

// NewWaiter returns a waiter for the consumer with that name, which need not have
// started yet. Once a rebuild has replaced it, the waiter follows that one. It does no
// I/O, and needs no closing.
func NewWaiter(pool *pgxpool.Pool, consumer string) *Waiter {
	return &Waiter{reader: progressReader{pool: pool, name: consumer}, joined: pace.NewSignal(), waits: map[*awaited]struct{}{}}
}

// Wait returns once the consumer has settled the number. Whatever then reads the
// same database sees the event's effect. A seeded number counts as applied.
//
// It returns a [*WaitError] at once if the number is parked or behind a parked one,
// and when ctx ends. It waits through database outages. A consumer whose contract
// has no numbers is an error.
func (w *Waiter) Wait(ctx context.Context, event WaitFor) (WaitOutcome, error) {
	a := &awaited{WaitFor: event, since: time.Now(), done: make(chan struct{})}
	a.latest.cause = WaitError{WaitingFor: event.Sequence, Detail: "the database has not answered yet"}
	w.join(a)
	select {
	case <-a.done:
	case <-ctx.Done():
	}
	latest := w.leave(a)
	if latest.final() {
		return latest.outcome, latest.err
	}
	latest.cause.err = ctx.Err()
	return "", &latest.cause
}

func (w *Waiter) join(a *awaited) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waits[a] = struct{}{}
	if w.polling {
		w.joined.Raise()
		return
	}
	w.polling = true
	go w.poll()
}

func (w *Waiter) leave(a *awaited) progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.waits, a)
	return a.latest
}

// The bounds on the time between two looks at one wait.
const (
	minWaitInterval = time.Millisecond
	maxWaitInterval = 200 * time.Millisecond
)

// interval grows with a wait's age, so that polling adds at most a quarter to it.
func (a *awaited) interval() time.Duration {
	return min(max(a.polled.Sub(a.since)/4, minWaitInterval), maxWaitInterval)
}

func (w *Waiter) poll() {
	for {
		due, pause, waiting := w.due(time.Now())
		switch {
		case !waiting:
			return
		case len(due) == 0:
			pace.Sleep(context.Background(), pause, w.joined)
		default:
			w.report(due, w.reader.read(due))
		}
	}
}

// due returns the waits to look at, or else the time until there is one. If nobody
// waits, the poller must end.
func (w *Waiter) due(now time.Time) (due []*awaited, pause time.Duration, waiting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	pause = maxWaitInterval
	for a := range w.waits {
		left := a.polled.Add(a.interval()).Sub(now)
		pause = min(pause, left)
		// Taking along those that are nearly due makes many waits fall into step.
		if left <= a.interval()/2 {
			due = append(due, a)
		}
	}
	if pause > 0 {
		due = nil
	}
	w.polling = len(w.waits) > 0
	return due, pause, w.polling
}

func (w *Waiter) report(waits []*awaited, found []progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	for i, a := range waits {
		a.polled, a.latest = now, found[i]
		if a.latest.final() {
			delete(w.waits, a)
			close(a.done)
		}
	}
}
