package history_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/history"
)

var sample = history.History{
	Seed: 7, Count: 20_000, Keys: 300, Zipf: true, Absolute: 0.1, Deletions: 0.01, IdempotencyIDs: true,
	Duplicates: 0.05, OutOfOrder: 0.1,
}

func TestEventsAreValidInTheirOrder(t *testing.T) {
	table, last := history.Table{}, map[string]int64{}
	for e := range sample.Events() {
		require.True(t, json.Valid(e.JSON()))
		require.Equal(t, last[e.StockID]+1, e.Sequence)
		last[e.StockID] = e.Sequence
		_, exists := table[e.StockID]
		require.Equal(t, e.Type != history.Created, exists)
		table.Apply(e)
		require.GreaterOrEqual(t, table[e.StockID].Quantity, int64(0))
	}
}

func TestDeliveriesAreAsBadAsAsked(t *testing.T) {
	deliveries := slices.Collect(sample.Deliveries())
	require.Equal(t, deliveries, slices.Collect(sample.Deliveries()), "the seed decides everything")

	seen, highest := map[uuid.UUID]bool{}, map[string]int64{}
	var repeated, late float64
	for _, e := range deliveries {
		if seen[e.ID] {
			repeated++
		} else if e.Sequence < highest[e.StockID] {
			late++
		}
		seen[e.ID], highest[e.StockID] = true, max(highest[e.StockID], e.Sequence)
	}
	assert.Len(t, seen, sample.Count)
	assert.InDelta(t, sample.Duplicates, repeated/float64(sample.Count), 0.01)
	assert.InDelta(t, sample.OutOfOrder, late/float64(sample.Count), 0.01)
}
