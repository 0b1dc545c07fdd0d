package outboxdb

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestABatchReadsNoMoreOfTheBacklogThanItTakes(t *testing.T) {
	ctx, pool := t.Context(), pgtest.Pool(t)
	require.NoError(t, Schema.Apply(ctx, pool))
	for _, sql := range []string{
		`vacuum analyze holdfast.outbox`, // the statistics of a quiet day
		`insert into holdfast.outbox (topic, id, headers, size) select 't', n, '{}', 1 from generate_series(1, 6000) n`,
		`insert into holdfast.outbox (topic, id, headers, size) select 'large', n, '{}', 3 << 20 from generate_series(1, 3) n`,
	} {
		_, err := pool.Exec(ctx, sql)
		require.NoError(t, err)
	}
	queue := NewQueue(pool)
	for topic, want := range map[string]int{"t": batchCount, "large": 2} {
		batch, err := queue.Load(ctx, topic)
		require.NoError(t, err)
		assert.Len(t, batch.Messages, want)
		assert.True(t, batch.Full)
	}

	var plan string
	require.NoError(t, queue.run(ctx, func(row pgx.Rows) error { return row.Scan(&plan) },
		`explain (analyze, format yaml) delete from holdfast.outbox`+atPositions, "t", []int64{1, 2, 3}))
	assert.Contains(t, plan, "Tid Scan")
	assert.NotRegexp(t, `Rows Removed by Filter: [1-9]`, plan)
}

func TestALeaseKeepsOthersOutUntilItIsReleased(t *testing.T) {
	ctx, pool := t.Context(), pgtest.Pool(t)
	require.NoError(t, Schema.Apply(ctx, pool))
	first, second := NewQueue(pool), NewQueue(pool)
	claim := func(q *Queue) bool {
		claimed, err := q.Claim(ctx, "t")
		require.NoError(t, err)
		return claimed
	}
	assert.False(t, claim(first), "there is nothing to send")
	_, err := pool.Exec(ctx, `insert into holdfast.outbox (topic, id, headers, size) values ('t', '', '{}', 1)`)
	require.NoError(t, err)
	assert.Equal(t, []bool{true, false, true}, []bool{claim(first), claim(second), claim(first)})
	require.NoError(t, first.Release(ctx, "t"))
	assert.True(t, claim(second))
}
