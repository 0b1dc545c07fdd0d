package unsendable_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/unsendable"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestADatabaseWithoutAnOutboxCountsAsEmpty(t *testing.T) {
	pool := pgtest.Pool(t)
	counts, err := outboxdb.Count(t.Context(), pool)
	require.NoError(t, err)
	assert.Zero(t, counts)
	list, err := unsendable.List(t.Context(), pool, unsendable.Filter{}, 0)
	require.NoError(t, err)
	assert.Empty(t, list)
}
