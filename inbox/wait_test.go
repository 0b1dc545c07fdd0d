package inbox_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/handlers/stock"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// waitRig has a waiter on a pool of its own, as another process would.
type waitRig struct {
	*inbox.Waiter
	t               *testing.T
	pool, theirPool *pgxpool.Pool
	in              *inbox.Inbox
	lane            *inbox.Lane
	offset          int64
}

func newWaitRig(t *testing.T) *waitRig {
	r := &waitRig{t: t, theirPool: pgtest.Pool(t)}
	var err error
	r.pool, err = pgxpool.NewWithConfig(t.Context(), r.theirPool.Config())
	require.NoError(t, err)
	t.Cleanup(r.pool.Close)
	r.Waiter = inbox.NewWaiter(r.pool, "stock-projector")
	return r
}

func (r *waitRig) open(consumer *handlers.Registry) {
	var err error
	r.in, err = inbox.Open(r.t.Context(), r.theirPool, consumer, inbox.Settings{})
	require.NoError(r.t, err)
	r.lane, err = r.in.NewLane(r.t.Context())
	require.NoError(r.t, err)
}

func (r *waitRig) deliver(events ...sample.Event) {
	if r.in == nil {
		r.open(stock.Consumer())
	}
	for _, e := range events {
		r.offset++
		item, err := r.in.Decode(r.t.Context(), event.Record{Topic: "t", Offset: r.offset, Value: e.JSON()}, time.Now())
		require.NoError(r.t, err)
		r.process(item)
	}
}

func (r *waitRig) process(item *inbox.Item) {
	_, err := r.lane.Process(r.t.Context(), []*inbox.Item{item})
	require.NoError(r.t, err)
}

// skip has an event of the key A skipped.
func (r *waitRig) skip(eventID string) {
	_, err := r.theirPool.Exec(r.t.Context(), `
		with requested as (update holdfast.pending set request = 'skip' where event_id = $1)
		update holdfast.stream set due_at = now() - interval '1 minute' where key = 'A'`, eventID)
	require.NoError(r.t, err)
	work, err := r.in.Due(r.t.Context())
	require.NoError(r.t, err)
	require.Len(r.t, work.Items, 1)
	r.process(work.Items[0])
}

func (r *waitRig) wait(patience time.Duration, event inbox.WaitFor) (inbox.WaitOutcome, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	return r.Wait(ctx, event)
}

// expectTimeout lets short waits run out until one names the cause, however slow the machine is.
func (r *waitRig) expectTimeout(event inbox.WaitFor, cause string) {
	assert.EventuallyWithT(r.t, func(t *assert.CollectT) {
		_, err := r.wait(50*time.Millisecond, event)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, cause)
	}, time.Minute, time.Millisecond)
}

func TestWaitSharesOneConnectionAndFallsSilent(t *testing.T) {
	r := newWaitRig(t)
	var waits sync.WaitGroup
	for i := range int64(1000) {
		waits.Go(func() {
			outcome, err := r.wait(time.Minute, inbox.WaitFor{Key: "A", Sequence: 1 + i%3})
			assert.NoError(t, err)
			assert.Equal(t, inbox.WaitApplied, outcome)
		})
	}
	r.deliver(sample.Increased("A", 3, 1), sample.Created("A", 1), sample.Increased("A", 2, 1))
	waits.Wait()
	assert.EqualValues(t, 1, r.pool.Stat().NewConnsCount())

	queries := r.pool.Stat().AcquireCount()
	time.Sleep(300 * time.Millisecond)
	assert.Equal(t, queries, r.pool.Stat().AcquireCount(), "nobody waits")
}

func TestWaitSaysWhatIsMissing(t *testing.T) {
	r := newWaitRig(t)
	third := inbox.WaitFor{Key: "A", Sequence: 3}
	r.expectTimeout(third, "has never run")
	r.deliver(sample.Created("B", 1))
	r.expectTimeout(third, "waits for 1")
	r.deliver(sample.Created("A", 1), sample.Increased("A", 3, 1))
	_, err := r.theirPool.Exec(t.Context(),
		`select pg_terminate_backend(pid) from pg_stat_activity where query like '%with ordinality w%' and pid <> pg_backend_pid() and datname = current_database()`)
	require.NoError(t, err)
	r.expectTimeout(third, "waits for 2")
}

func TestWaitEndsAtAParkedEventAndTellsSkippedFromApplied(t *testing.T) {
	r := newWaitRig(t)
	r.deliver(sample.Created("A", 1), sample.Decreased("A", 2, 5), sample.Increased("A", 3, 1), sample.Deleted("unowned", 1))
	for event, parked := range map[inbox.WaitFor]int64{
		{Key: "A", Sequence: 2}: 2, {Key: "A", Sequence: 3}: 2, {Key: "A", Sequence: 9, Producer: "P"}: 2, {Key: "unowned", Sequence: 1}: 1,
	} {
		_, err := r.wait(time.Minute, event)
		require.ErrorIs(t, err, inbox.ErrParked)
		var cause *inbox.WaitError
		require.ErrorAs(t, err, &cause)
		assert.Equal(t, parked, cause.WaitingFor)
		assert.Equal(t, "failed", cause.Reason)
		assert.Contains(t, cause.Detail, `stock "`+event.Key+`"`)
	}

	r.skip("A2")
	for sequence, want := range map[int64]inbox.WaitOutcome{1: inbox.WaitApplied, 2: inbox.WaitSkipped, 3: inbox.WaitApplied} {
		outcome, err := r.wait(time.Minute, inbox.WaitFor{Key: "A", Sequence: sequence})
		require.NoError(t, err)
		assert.Equal(t, want, outcome, "sequence %d", sequence)
	}
}

func TestWaitUnderLatestTakesNoSkipForAnEffect(t *testing.T) {
	r := newWaitRig(t)
	consumer := handlers.New("stock-projector", handlers.Latest, handlers.JSON{Key: "payload.stock_id", Sequence: "payload.stock_sequence"})
	handlers.On(consumer, "stock.created", 1, func(context.Context, *handlers.Tx, handlers.Event[stock.Created]) error { return nil })
	r.open(consumer)
	r.deliver(sample.Created("A", 2), sample.Deleted("A", 5)) // of an unknown type
	r.skip("A5")
	r.deliver(sample.Created("A", 4)) // stale, and so without effect

	for sequence, want := range map[int64]inbox.WaitOutcome{1: inbox.WaitApplied, 2: inbox.WaitApplied, 4: inbox.WaitSkipped, 5: inbox.WaitSkipped} {
		outcome, err := r.wait(time.Minute, inbox.WaitFor{Key: "A", Sequence: sequence})
		require.NoError(t, err)
		assert.Equal(t, want, outcome, "sequence %d", sequence)
	}
}

func TestWaitTakesNoOtherProducersNumber(t *testing.T) {
	r := newWaitRig(t)
	r.deliver(sample.Created("A", 1))
	_, err := r.wait(time.Minute, inbox.WaitFor{Key: "A", Sequence: 1, Producer: "Q"})
	assert.ErrorIs(t, err, inbox.ErrParked)
	assert.ErrorContains(t, err, "foreign_producer")
}

func TestWaitNeedsNumbers(t *testing.T) {
	r := newWaitRig(t)
	consumer := handlers.New("stock-projector", handlers.Arrival, handlers.JSON{Key: "payload.stock_id"})
	handlers.On(consumer, "stock.created", 1, func(context.Context, *handlers.Tx, handlers.Event[stock.Created]) error { return nil })
	r.open(consumer)
	_, err := r.wait(time.Minute, inbox.WaitFor{Key: "A", Sequence: 1})
	assert.ErrorContains(t, err, "no numbers")
}
