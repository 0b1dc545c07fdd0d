package outbox_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/outbox"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func migrated(t *testing.T) *pgxpool.Pool {
	pool := pgtest.Pool(t)
	require.NoError(t, outbox.Migrate(t.Context(), pool))
	return pool
}

func begin(t *testing.T, pool *pgxpool.Pool) pgx.Tx {
	tx, err := pool.Begin(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	return tx
}

func TestNumbersHaveNoGapsAcrossRollbacksAndPruning(t *testing.T) {
	ctx, pool := t.Context(), migrated(t)
	next := func(key string, end func(pgx.Tx, context.Context) error) int64 {
		tx := begin(t, pool)
		_, err := outbox.Send(ctx, tx, outbox.Message{Topic: "t", Key: "unnumbered"})
		require.NoError(t, err)
		n, err := outbox.Append(ctx, tx, outbox.Event{
			ID: "e", Topic: "t", Key: key, Type: "made", Payload: map[string]int{"count": 2},
			OccurredAt: time.Date(2027, 1, 2, 9, 0, 0, 0, time.FixedZone("", 9*3600)),
		}, "n")
		require.NoError(t, err)
		require.NoError(t, end(tx, ctx))
		return n
	}
	assert.EqualValues(t, 1, next("a", pgx.Tx.Commit))
	assert.EqualValues(t, 2, next("a", pgx.Tx.Rollback))
	assert.EqualValues(t, 1, next("b", pgx.Tx.Commit))

	_, err := outboxdb.NewQueue(pool).Prune(ctx)
	require.NoError(t, err)
	lines, err := postgres.Query(ctx, pool, `select count(*) from holdfast.outbox_line`)
	require.NoError(t, err)
	assert.Equal(t, []string{"2"}, lines.Rows)

	assert.EqualValues(t, 2, next("a", pgx.Tx.Commit))
	var value []byte
	require.NoError(t, pool.QueryRow(ctx, `select value from holdfast.outbox order by position desc limit 1`).Scan(&value))
	assert.JSONEq(t, `{"event_id": "e", "event_type": "made", "schema_version": 1,
		"occurred_at": "2027-01-02T09:00:00+09:00", "payload": {"count": 2, "n": 2}}`, string(value))
}

func TestABadMessageIsAPermanentErrorAndSparesTheTransaction(t *testing.T) {
	ctx := t.Context()
	tx := begin(t, migrated(t))
	for want, e := range map[string]outbox.Event{
		"not a topic name":      {Topic: "a b", Key: "k", Type: "t", Payload: struct{}{}},
		"is not text":           {ID: "\x00", Topic: "t", Key: "k", Type: "t", Payload: struct{}{}},
		"needs a key":           {Topic: "t", Type: "t", Payload: struct{}{}},
		"needs a type":          {Topic: "t", Key: "k", Payload: struct{}{}},
		"must be a JSON object": {Topic: "t", Key: "k", Type: "t"},
		"already has":           {Topic: "t", Key: "k", Type: "t", Payload: map[string]*int{"n": nil}},
		"encoding the payload":  {Topic: "t", Key: "k", Type: "t", Payload: func() {}},
	} {
		_, err := outbox.Append(ctx, tx, e, "n")
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Permanent, fault.Of(err), want)
	}
	_, err := outbox.Send(ctx, tx, outbox.Message{Topic: "t", Value: make([]byte, outboxdb.MaxSize)})
	assert.ErrorContains(t, err, "the limit is")
	assert.NoError(t, tx.Commit(ctx))
}

func TestManyKeysTakeNoRoomInTheLockTable(t *testing.T) {
	ctx := t.Context()
	tx := begin(t, migrated(t))
	for i := range 500 {
		_, err := outbox.Send(ctx, tx, outbox.Message{Topic: "t", Key: fmt.Sprint(i)})
		require.NoError(t, err)
	}
	var locks int
	require.NoError(t, tx.QueryRow(ctx, `select count(*) from pg_locks where pid = pg_backend_pid()`).Scan(&locks))
	assert.Less(t, locks, 20)
}
