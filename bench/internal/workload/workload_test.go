package workload

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/history"
)

func TestAStockStopsAtItsFailedEvent(t *testing.T) {
	w := Workload{History: history.History{Keys: 10}, Failing: 1}.Sized(500)
	o := w.Outcome()
	require.Len(t, o.Table, 10)
	require.Zero(t, o.Table.Total(), "only the creations apply")
	require.Equal(t, 490, o.Unsettled)
}

func TestOutcomeCountsTheRecords(t *testing.T) {
	w := Workload{History: history.History{Keys: 10, Duplicates: 1}}.Scaled(0.5).Sized(500)
	require.Equal(t, 500, w.Outcome().Records)
	require.Len(t, slices.Collect(w.Records("t")), 500)
}

func TestRecordsAreJSON(t *testing.T) {
	shape := history.History{Keys: 2}
	for _, w := range []Workload{{History: shape, Padding: 1000}, {History: shape, Approvals: true}} {
		for record := range w.Sized(10).Records("t") {
			require.True(t, json.Valid(record.Value), "%s", record.Value)
			require.Greater(t, len(record.Value), w.Padding)
		}
	}
}
