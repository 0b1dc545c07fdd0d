package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

type misdeed = func(context.Context, *handlers.Tx) error

func doing(deed misdeed) *handlers.Registry {
	return recording("c", handlers.Contiguous, func(ctx context.Context, tx *handlers.Tx, _ handlers.Event[note]) error {
		return deed(ctx, tx)
	})
}

func executing(sql string) misdeed {
	return func(ctx context.Context, tx *handlers.Tx) error {
		_, err := tx.Exec(ctx, sql)
		return err
	}
}

func queueing(sql string, args ...any) misdeed {
	return func(_ context.Context, tx *handlers.Tx) error {
		tx.Queue(sql, args...)
		return nil
	}
}

// amidNeighbours has one misbehaving event, b1, in the middle of a batch.
var amidNeighbours = []msg{numbered("a", 1, ""), numbered("b", 1, "it"), numbered("c", 1, ""), numbered("b", 2, ""), numbered("a", 2, "")}

const strictTables = `
	create table positive (n int check (n > 0));
	create table guarded (n int);
	alter table guarded enable row level security;
	create table parent (id int primary key);
	create table child (parent int references parent deferrable initially deferred)`

func TestAFailedEventLeavesNoWriteAndCostsItsNeighboursNothing(t *testing.T) {
	const violation = `insert into positive values (0)`
	for name, c := range map[string]struct {
		deed          misdeed
		state, detail string
	}{
		"returns an error": {func(context.Context, *handlers.Tx) error { return errors.New("no luck") }, "retrying", "no luck"},
		"fails after a write": {func(ctx context.Context, tx *handlers.Tx) error {
			return errors.Join(executing(`insert into effects (id) values ('extra')`)(ctx, tx), errors.New("no luck"))
		}, "retrying", "no luck"},
		"says it is permanent": {func(context.Context, *handlers.Tx) error { return handlers.Permanent(errors.New("never")) }, "parked", "never"},
		"meets bad data":       {executing(`select 1/0`), "parked", "division by zero"},
		"panics":               {func(context.Context, *handlers.Tx) error { panic("oh no") }, "retrying", "panic: oh no"},
		"ends its goroutine":   {func(context.Context, *handlers.Tx) error { runtime.Goexit(); return nil }, "retrying", "ended its goroutine"},
		"hangs":                {func(context.Context, *handlers.Tx) error { select {} }, "retrying", "timed out"},
		"hangs in SQL":         {executing(`select pg_sleep(600)`), "retrying", "timed out"},
		"hangs in queued SQL":  {queueing(`select pg_sleep(600)`), "retrying", "timed out"},
		"loops over SQL": {func(ctx context.Context, tx *handlers.Tx) (err error) {
			for err == nil {
				err = executing(`select pg_sleep(0.01)`)(ctx, tx)
			}
			return err
		}, "retrying", "timed out"},
		"gives up on a statement": {func(ctx context.Context, tx *handlers.Tx) error {
			ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
			return executing(`select pg_sleep(5)`)(ctx, tx)
		}, "retrying", "deadline exceeded"},
		"swallows an error": {func(ctx context.Context, tx *handlers.Tx) error {
			_ = executing(violation)(ctx, tx)
			_ = executing(`select 1`)(ctx, tx)
			return nil
		}, "retrying", "positive_n_check"},
		"swallows a row's error": {func(ctx context.Context, tx *handlers.Tx) error {
			_ = tx.QueryRow(ctx, violation+` returning n`).Scan(new(int))
			return nil
		}, "retrying", "positive_n_check"},
		"never reads its rows": {func(ctx context.Context, tx *handlers.Tx) error {
			_, _ = tx.Query(ctx, violation+` returning n`)
			return nil
		}, "retrying", "positive_n_check"},
		"queues a violation": {queueing(violation), "retrying", "positive_n_check"},
		"queues while reading": {func(ctx context.Context, tx *handlers.Tx) error {
			rows, _ := tx.Query(ctx, `select 1`)
			defer rows.Close()
			tx.Queue(`select 2`)
			return nil
		}, "retrying", "read them first"},
		"is refused by row security": {executing(`set local role pg_write_all_data; insert into guarded values (1)`), "retrying", "row-level security"},
		"queues nonsense":            {queueing(`selekt`), "retrying", "syntax error"},
		"queues a wrong argument":    {queueing(`insert into positive values ($1)`, struct{}{}), "retrying", "failed to encode"},
		"fails only at the commit":   {queueing(`insert into child values (1)`), "retrying", "child_parent_fkey"},
		"commits":                    {func(ctx context.Context, tx *handlers.Tx) error { return tx.Commit(ctx) }, "retrying", "can't commit"},
		"commits in SQL":             {executing(`select 1; /* now */ COMMIT`), "parked", "can't commit"},
		"queues a rollback":          {queueing(`rollback`), "parked", "can't commit"},
		"returns a monstrous error": {func(context.Context, *handlers.Tx) error {
			return errors.New("nul \x00 broken \xff" + strings.Repeat("é", 500_000))
		}, "retrying", "nul \uFFFD broken \uFFFD"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newRig(t, doing(c.deed), inbox.Settings{HandlerTimeout: time.Second, RetryBackoff: time.Hour}, strictTables)
			g.deliver(amidNeighbours...)
			assert.Equal(t, []string{"a1", "c1", "a2"}, g.effects())
			assert.Equal(t, []string{"b1 " + c.state + " failed 1", "b2 held predecessor 0"}, g.unsettled())
			detail := g.detail("b1")
			assert.Contains(t, detail, c.detail)
			assert.True(t, len(detail) < 1000 && utf8.ValidString(detail))
		})
	}
}

// sluggish takes longer to validate than a handler may.
type sluggish struct{ Do string }

func (sluggish) IdempotencyKey() string { return "k" }

func (s sluggish) Validate() error {
	if s.Do != "" {
		time.Sleep(2 * time.Second)
	}
	return nil
}

func TestAPayloadThatHangsInValidationFailsAlone(t *testing.T) {
	t.Parallel()
	r := handlers.New("c", handlers.Contiguous, msgFormat)
	handlers.On(r, "noted", 1, func(context.Context, *handlers.Tx, handlers.Event[sluggish]) error { return nil })
	g := newRig(t, r, inbox.Settings{MaxAttempts: 1, HandlerTimeout: 500 * time.Millisecond})
	items := g.items(amidNeighbours...)
	require.NoError(t, g.try(items))
	clear(items)
	time.Sleep(2 * time.Second) // the abandoned goroutine comes back
	assert.Equal(t, []string{"b1 parked failed 1", "b2 held predecessor 0"}, g.unsettled())
}

func TestAnotherProducersBulkDoesNotStarveARetry(t *testing.T) {
	t.Parallel()
	g := newRig(t, recording("c", handlers.Contiguous, func(_ context.Context, _ *handlers.Tx, e handlers.Event[note]) error {
		if e.Attempt == 1 {
			return errors.New("not yet")
		}
		return nil
	}), inbox.Settings{RetryBackoff: time.Millisecond})
	for n := range int64(3) {
		g.deliver(msg{ID: fmt.Sprint("q", n), Key: "a", Producer: "Q", Seq: n + 2, Do: strings.Repeat("x", 5<<20)})
	}
	g.deliver(numbered("a", 1, "it"))
	g.catchUp()
	assert.Equal(t, []string{"a1"}, g.effects())
}

func TestRetriesAreDurableAndEndInParkingOrRelease(t *testing.T) {
	t.Parallel()
	declare := func() *handlers.Registry {
		return recording("c", handlers.Contiguous, func(_ context.Context, _ *handlers.Tx, e handlers.Event[note]) error {
			if e.Payload.Do == fmt.Sprint(e.Attempt) {
				return nil
			}
			return errors.New("not yet")
		})
	}
	settings := inbox.Settings{MaxAttempts: 3, RetryBackoff: 5 * time.Millisecond}
	g := newRig(t, declare(), settings)
	g.deliver(numbered("a", 1, "3"), numbered("a", 2, ""), numbered("b", 1, "4"), numbered("b", 2, ""))
	assert.Equal(t, []string{"1", "1"}, g.texts(`select waiting_for::text from holdfast.unsettled where state = 'held'`))
	g.beside(declare(), settings).catchUp()
	assert.Equal(t, []string{"a1", "a2"}, g.effects())
	assert.Equal(t, []string{"b1 parked failed 3", "b2 held predecessor 0"}, g.unsettled())
}

func TestHandlersReadWhatEarlierEventsQueuedAndMayUseSavepoints(t *testing.T) {
	t.Parallel()
	g := newRig(t, doing(func(ctx context.Context, tx *handlers.Tx) error {
		nested, err := tx.Begin(ctx)
		if err != nil {
			return err
		}
		if _, err := nested.Exec(ctx, `insert into positive values (0)`); err == nil {
			return errors.New("the check did not hold")
		}
		var before int
		if err := errors.Join(nested.Rollback(ctx), tx.QueryRow(ctx, `select count(*) from effects`).Scan(&before)); err != nil {
			return err
		}
		reused := []int{before}
		tx.Queue(`insert into positive values (($1::int[])[1])`, reused)
		reused[0] = -1
		return nil
	}), inbox.Settings{}, strictTables)
	var msgs []msg
	var want []string
	for n := range int64(100) { // more than one transaction's worth of savepoints
		msgs, want = append(msgs, numbered("a", n+1, "it")), append(want, fmt.Sprint(n+1))
	}
	g.deliver(msgs...)
	assert.Equal(t, want, g.texts(`select n::text from positive order by positive.n`))
}

func TestLanesThatDeadlockOverSharedRowsTakeTurns(t *testing.T) {
	t.Parallel()
	var bothHoldARow sync.WaitGroup
	var arrivals atomic.Int32
	bothHoldARow.Add(2)
	declare := func() *handlers.Registry {
		return recording("c", handlers.Contiguous, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[note]) error {
			_, err := tx.Exec(ctx, `update totals set n = n + 1 where name = $1`, e.Payload.Do)
			if e.Sequence == 1 && arrivals.Add(1) <= 2 {
				bothHoldARow.Done()
				bothHoldARow.Wait()
			}
			return err
		})
	}
	one := newRig(t, declare(), inbox.Settings{MaxAttempts: 1}, `create table totals (name text, n int); insert into totals values ('x', 0), ('y', 0)`)
	two := one.beside(declare(), inbox.Settings{MaxAttempts: 1})
	var both sync.WaitGroup
	both.Go(func() { assert.NoError(t, one.try(one.items(numbered("a", 1, "x"), numbered("a", 2, "y")))) })
	both.Go(func() { assert.NoError(t, two.try(two.items(numbered("b", 1, "y"), numbered("b", 2, "x")))) })
	both.Wait()
	assert.Equal(t, []string{"2", "2"}, one.texts(`select n::text from totals`))
	assert.Empty(t, one.unsettled())
}
