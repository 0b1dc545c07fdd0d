package inbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
)

func TestOperatorSeeksAndPauses(t *testing.T) {
	d, ctx := newDesk(t, handlers.Contiguous), t.Context()
	points := []inbox.Point{
		{Partition: inbox.Partition{Topic: "t", Number: 0}, Offset: 3, End: 10},
		{Partition: inbox.Partition{Topic: "t", Number: 1}, Offset: 5, End: 6},
	}
	_, err := d.in.Claim(ctx, points)
	require.NoError(t, err)
	consumers, err := inspect.New(d.pool).Consumers(ctx)
	require.NoError(t, err)
	assert.EqualValues(t, 8, consumers[0].Lag)
	assert.Equal(t, 1, consumers[0].Readers)
	assert.EqualValues(t, 10, consumers[0].Partitions[0].End)

	_, err = d.Seek(ctx, inbox.Seek{Consumer: "c", To: 4, Intent: onCall})
	assert.ErrorIs(t, err, inbox.ErrBadRequest, "one offset for two partitions")
	_, err = d.Seek(ctx, inbox.Seek{Consumer: "c", Partition: new(int32(1)), To: inbox.Earliest, Intent: onCall})
	require.NoError(t, err)
	assert.ErrorIs(t, d.in.Save(ctx, points), inbox.ErrOutdated)
	assert.Equal(t, []string{"3", "-2"}, d.rows(`select "offset" from holdfast.resume order by partition`))

	_, err = d.Pause(ctx, "c", onCall)
	require.NoError(t, err)
	_, err = d.in.Due(ctx)
	assert.ErrorIs(t, err, inbox.ErrPaused)
	_, err = d.Resume(ctx, "c", onCall)
	require.NoError(t, err)
	_, err = d.in.Due(ctx)
	assert.NoError(t, err)
}

func TestOperatorSeeds(t *testing.T) {
	d, ctx := idleDesk(t, handlers.Contiguous), t.Context()
	seed := inbox.Seed{Consumer: "c", Query: `values ('A', 5), ('A', 3), ('new', 0);`, Intent: onCall}
	_, err := d.Seed(ctx, seed)
	assert.ErrorIs(t, err, inbox.ErrNotFound)
	seed.Order = &handlers.Contiguous
	_, err = d.Seed(ctx, seed)
	require.NoError(t, err)

	d = d.instance()
	d.deliver(noted("A", 5, "stale"), noted("A", 6, "ok"), noted("B", 2, "stale"), noted("B", 4, "ok"))
	for _, bad := range []string{`values ('B', 3), ('C', null)`, `values (null, 3)`, `select 1`, `delete from effect returning key, sequence`} {
		_, err = d.Seed(ctx, inbox.Seed{Consumer: "c", Query: bad, Intent: onCall})
		assert.ErrorIs(t, err, inbox.ErrBadRequest, bad)
	}
	report, err := d.Seed(ctx, inbox.Seed{Consumer: "c", Query: `values ('A', 2), ('B', 3)`, Intent: onCall})
	require.NoError(t, err)
	assert.Equal(t, inbox.Report{Action: 2, Matched: 2, Done: 1, Needless: 1}, report)
	d.work()
	d.deliver(noted("A", 7, "ok"))
	d.expectEffects("A6 ok", "B4 ok", "A7 ok")
	d.expectUnsettled()
}
