//go:build !race

// The race detector makes sync.Pool drop things, so allocations vary under it.

package event_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
)

func TestTheUsualEventTakesOneAllocation(t *testing.T) {
	d, err := stockJSON.Compile()
	require.NoError(t, err)
	ctx, r := t.Context(), stockRecord("")
	var change struct{ Count int64 }
	allocations := testing.AllocsPerRun(100, func() {
		e, _, _ := event.Read(ctx, d, r, event.Settings{})
		err = e.UnmarshalPayload(&change)
	})
	require.NoError(t, err)
	assert.EqualValues(t, 3, change.Count)
	assert.LessOrEqual(t, allocations, 1.0)
}
