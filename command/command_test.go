package command_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/command"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// bank has one command, which inserts a payment, calls after, and answers the total.
type bank struct {
	*command.Command[int64, int64]
	t     *testing.T
	pool  *pgxpool.Pool
	store *command.Store
	runs  atomic.Int64
	after func(context.Context, pgx.Tx) error
}

func newBank(t *testing.T, config command.Config) *bank {
	b := &bank{t: t, pool: pgtest.Pool(t)}
	require.NoError(t, command.Migrate(t.Context(), b.pool))
	b.exec(`create table payments (cents bigint not null)`)
	var err error
	b.store, err = command.NewStore(b.pool, config)
	require.NoError(t, err)
	b.Command = command.Define(b.store, "pay", b.pay)
	return b
}

func (b *bank) pay(ctx context.Context, tx pgx.Tx, cents int64) (total int64, err error) {
	b.runs.Add(1)
	err = tx.QueryRow(ctx, `insert into payments values ($1) returning cents + (select coalesce(sum(cents), 0) from payments)`, cents).Scan(&total)
	if err == nil && b.after != nil {
		err = b.after(ctx, tx)
	}
	return total, err
}

func (b *bank) exec(sql string) {
	_, err := b.pool.Exec(b.t.Context(), sql)
	require.NoError(b.t, err)
}

func (b *bank) payments() (count int) {
	require.NoError(b.t, b.pool.QueryRow(b.t.Context(), `select count(*) from payments`).Scan(&count))
	return count
}

func (b *bank) mustPay(key string, cents int64) int64 {
	b.t.Helper()
	total, err := b.Run(b.t.Context(), key, cents)
	require.NoError(b.t, err)
	return total
}

func TestRepeatGetsTheStoredAnswer(t *testing.T) {
	b := newBank(t, command.Config{})
	assert.EqualValues(t, 5, b.mustPay("first", 5))
	for i := range 200 {
		b.mustPay(fmt.Sprint(i), 1)
	}
	assert.EqualValues(t, 5, b.mustPay("first", 5))
	assert.Equal(t, 201, b.payments())
	assert.EqualValues(t, 1, b.pool.Stat().NewConnsCount(), "a repeat leaves its connection fit for use")
}

func TestSimultaneousCopiesGiveOneEffectAndOneAnswer(t *testing.T) {
	b := newBank(t, command.Config{})
	b.exec(`do $$ begin execute format('alter database %I set default_transaction_isolation = serializable', current_database()); end $$`)
	b.pool.Reset()
	b.after = func(context.Context, pgx.Tx) error { time.Sleep(100 * time.Millisecond); return nil }
	var copies sync.WaitGroup
	for range 12 {
		copies.Go(func() {
			total, err := b.Run(t.Context(), "key", 7)
			assert.NoError(t, err)
			assert.EqualValues(t, 7, total)
		})
	}
	copies.Wait()
	assert.EqualValues(t, 1, b.runs.Load())
	assert.Equal(t, 1, b.payments())
}

func TestRefusalIsStoredWithoutTheWrites(t *testing.T) {
	for name, sql := range map[string]string{"after a write": `select 1`, "after an SQL error": `select 1/0`} {
		t.Run(name, func(t *testing.T) {
			b := newBank(t, command.Config{})
			b.after = func(ctx context.Context, tx pgx.Tx) error {
				_, _ = tx.Exec(ctx, sql)
				return fmt.Errorf("wrapped: %w", command.Refuse("closed", "until %d\x00", 9))
			}
			for range 2 {
				_, err := b.Run(t.Context(), "key", 5)
				assert.Equal(t, &command.Refusal{Code: "closed", Detail: "until 9\x00"}, err)
				b.after = nil
			}
			assert.Zero(t, b.payments())
		})
	}
}

func TestPassingErrorIsNotStored(t *testing.T) {
	b := newBank(t, command.Config{Timeout: time.Second})
	failures := map[string]func(context.Context, pgx.Tx) error{
		"error":     func(context.Context, pgx.Tx) error { return errors.New("not now") },
		"commit":    func(ctx context.Context, tx pgx.Tx) error { return tx.Commit(ctx) },
		"rollback":  func(ctx context.Context, tx pgx.Tx) error { return tx.Rollback(ctx) },
		"timeout":   func(ctx context.Context, _ pgx.Tx) error { <-ctx.Done(); return nil },
		"swallowed": func(ctx context.Context, tx pgx.Tx) error { _, _ = tx.Exec(ctx, `select 1/0`); return nil },
		"lost connection": func(ctx context.Context, tx pgx.Tx) error {
			_, _ = tx.Exec(ctx, `select pg_terminate_backend(pg_backend_pid())`)
			return nil
		},
	}
	for key, failure := range failures {
		before := b.payments()
		b.after = failure
		_, err := b.Run(t.Context(), key, 5)
		require.Error(t, err, key)
		b.after = nil
		b.mustPay(key, 5)
		assert.Equal(t, before+1, b.payments(), key)
	}
}

func TestPanicLeavesNothingBehind(t *testing.T) {
	b := newBank(t, command.Config{})
	b.after = func(context.Context, pgx.Tx) error { panic("oops") }
	assert.Panics(t, func() { b.mustPay("key", 5) })
	b.after = nil
	assert.EqualValues(t, 5, b.mustPay("key", 5))
}

func TestFrozenRunLosesItsKey(t *testing.T) {
	b := newBank(t, command.Config{Timeout: 300 * time.Millisecond})
	frozen, thaw, failed := make(chan struct{}), make(chan struct{}), make(chan error)
	freezing := command.Define(b.store, "pay", func(ctx context.Context, tx pgx.Tx, cents int64) (int64, error) {
		close(frozen)
		<-thaw
		return b.pay(ctx, tx, cents)
	})
	go func() { _, err := freezing.Run(t.Context(), "key", 5); failed <- err }()
	<-frozen
	assert.Eventually(t, func() bool { _, err := b.Run(t.Context(), "key", 5); return err == nil }, time.Minute, time.Millisecond)
	close(thaw)
	assert.Error(t, <-failed)
	assert.Equal(t, 1, b.payments())
}

func TestKeyBelongsToOneRequestInItsScope(t *testing.T) {
	b := newBank(t, command.Config{})
	b.mustPay("key", 5)
	_, err := b.Run(t.Context(), "key", 6)
	assert.ErrorIs(t, err, command.ErrKeyReused)
	_, err = command.Define(b.store, "refund", b.pay).Run(t.Context(), "key", 5)
	assert.ErrorIs(t, err, command.ErrKeyReused)

	other, err := command.NewStore(b.pool, command.Config{Scope: "other"})
	require.NoError(t, err)
	total, err := command.Define(other, "pay", b.pay).Run(t.Context(), "key", 6)
	require.NoError(t, err)
	assert.EqualValues(t, 11, total)
}

func TestInvalidKeys(t *testing.T) {
	b := newBank(t, command.Config{})
	longest := strings.Repeat("k", 1024)
	for _, key := range []string{"", "a\x00", "\xff", longest + "k"} {
		_, err := b.Run(t.Context(), key, 5)
		assert.ErrorIs(t, err, command.ErrInvalidKey)
	}
	assert.EqualValues(t, 5, b.mustPay(longest, 5))
}

func TestCleanupNeedsARetention(t *testing.T) {
	b := newBank(t, command.Config{})
	b.mustPay("old", 1)
	b.exec(`insert into holdfast.command select now(), request, refused, case when i = 1 then 'other' else scope end, i, name, answer
		from holdfast.command, generate_series(1, 10000) i`)
	b.exec(`update holdfast.command set created_at = now() - interval '2 hours'`)
	b.mustPay("new", 1)

	removed, err := b.store.Cleanup(t.Context())
	require.NoError(t, err)
	assert.Zero(t, removed)

	forgetful, err := command.NewStore(b.pool, command.Config{Retention: time.Hour})
	require.NoError(t, err)
	removed, err = forgetful.Cleanup(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 10000, removed, "all but the new key and the other scope's")
	assert.EqualValues(t, 2, b.mustPay("new", 1))
	assert.EqualValues(t, 3, b.mustPay("old", 1))
}
