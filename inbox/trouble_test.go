package inbox_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

func TestTroubleCostsNoAttemptAndPassesByItself(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	for name, c := range map[string]struct {
		deed misdeed
		cure string
	}{
		"a missing table":        {executing(`insert into later values (1)`), `create table later (n int)`},
		"a missing queued table": {queueing(`insert into later values (1)`), `create table later (n int)`},
		"a missing column":       {executing(`insert into positive (m) values (1)`), `alter table positive add m int`},
		"a missing function":     {executing(`select later()`), `create function later() returns int language sql as 'select 1'`},
		"a swallowed missing table": {func(ctx context.Context, tx *handlers.Tx) error {
			_ = executing(`insert into later values (1)`)(ctx, tx)
			return nil
		}, `create table later (n int)`},
		"a missing table behind other words": {func(ctx context.Context, tx *handlers.Tx) error {
			if err := executing(`insert into later values (1)`)(ctx, tx); err != nil {
				return handlers.Permanent(errors.New("could not save"))
			}
			return nil
		}, `create table later (n int)`},
		"an unavailable service": {func(context.Context, *handlers.Tx) error {
			if down.Swap(false) {
				return handlers.Unavailable(errors.New("the service is down"))
			}
			return nil
		}, `select`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newRig(t, doing(c.deed), inbox.Settings{MaxAttempts: 1}, strictTables)
			items := g.items(amidNeighbours...)
			require.Error(t, g.try(items))
			assert.Empty(t, g.unsettled())
			g.exec(c.cure)
			require.NoError(t, g.try(items))
			assert.Equal(t, []string{"a1", "b1", "c1", "b2", "a2"}, g.effects())
		})
	}
}

func TestAStaleCachedPlanCostsNoAttempt(t *testing.T) {
	t.Parallel()
	g := newRig(t, doing(func(ctx context.Context, tx *handlers.Tx) error {
		rows, _ := tx.Query(ctx, `select * from positive where n > $1`, 0)
		rows.Close()
		return rows.Err()
	}), inbox.Settings{MaxAttempts: 1}, strictTables)
	g.deliver(numbered("a", 1, "it"))
	g.exec(`alter table positive add m int`)
	items := g.items(numbered("a", 2, "it"))
	require.Eventually(t, func() bool { return g.try(items) == nil }, time.Minute, time.Millisecond)
	assert.Equal(t, []string{"a1", "a2"}, g.effects())
}

func TestAWaitForALockIsNoTimeout(t *testing.T) {
	t.Parallel()
	g := newRig(t, doing(executing(`update parent set id = id`)), inbox.Settings{MaxAttempts: 1, HandlerTimeout: time.Second},
		strictTables, `insert into parent values (1)`)
	other, err := g.pool.Begin(t.Context())
	require.NoError(t, err)
	defer other.Rollback(t.Context())
	_, err = other.Exec(t.Context(), `update parent set id = id`)
	require.NoError(t, err)
	done := make(chan error)
	go func() { done <- g.try(g.items(numbered("a", 1, "it"))) }()
	require.Eventually(t, func() bool { return strings.Contains(g.lane.Stalled(), "lock") }, time.Minute, 10*time.Millisecond)
	require.NoError(t, other.Commit(t.Context()))
	require.NoError(t, <-done)
	assert.Equal(t, []string{"a1"}, g.effects())
}

func TestAnInterruptionThatFollowsOneEventUsesItsAttempts(t *testing.T) {
	for cause, sql := range map[string]string{
		"terminating connection": `select pg_terminate_backend(pg_backend_pid())`,
		"canceling statement":    `select pg_cancel_backend(pg_backend_pid()), pg_sleep(1)`,
		"bad geometry":           `do 'begin raise ''bad geometry'' using errcode = ''XX000''; end'`,
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			g := newRig(t, doing(executing(sql)), inbox.Settings{MaxAttempts: 3})
			items := g.items(amidNeighbours...)
			require.Eventually(t, func() bool { return g.try(items) == nil }, time.Minute, time.Millisecond)
			assert.Equal(t, []string{"a1", "c1", "a2"}, g.effects())
			assert.Equal(t, []string{"b1 parked failed 3", "b2 held predecessor 0"}, g.unsettled())
			assert.Contains(t, g.detail("b1"), cause)
		})
	}
}

func TestAWaitForALockCostsNothingUnderAStatementTimeout(t *testing.T) {
	t.Parallel()
	g := newRig(t, doing(executing(`update parent set id = id`)), inbox.Settings{MaxAttempts: 1}, strictTables, `insert into parent values (1)`,
		`do 'begin execute format(''alter database %I set statement_timeout = 600'', current_database()); end'`)
	g.pool.Reset()
	other, err := g.pool.Begin(t.Context())
	require.NoError(t, err)
	defer other.Rollback(t.Context())
	_, err = other.Exec(t.Context(), `update parent set id = id`)
	require.NoError(t, err)
	items := g.items(numbered("a", 1, "it"))
	for range 6 {
		require.Error(t, g.try(items))
	}
	require.NoError(t, other.Commit(t.Context()))
	require.NoError(t, g.try(items))
	assert.Equal(t, []string{"a1"}, g.effects())
}

func TestAWidenedColumnTakesWiderValuesAtOnce(t *testing.T) {
	t.Parallel()
	g := newRig(t, recording("c", handlers.Contiguous, func(_ context.Context, tx *handlers.Tx, e handlers.Event[note]) error {
		tx.Queue(`insert into positive values ($1)`, int64(1)<<(20*e.Sequence))
		return nil
	}), inbox.Settings{MaxAttempts: 1}, strictTables)
	g.deliver(numbered("a", 1, "it"))
	g.exec(`alter table positive alter n type bigint`)
	items := g.items(numbered("a", 2, "it"))
	require.Eventually(t, func() bool { return g.try(items) == nil }, time.Minute, time.Millisecond)
	assert.Equal(t, []string{"a1", "a2"}, g.effects())
}
