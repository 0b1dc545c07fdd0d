package inbox_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

func TestOperatorGroupsAlikeDetails(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("north", 1, "bad"), noted("north", 2, "ok"), noted("south", 1, "ok"), noted("south", 2, "bad"), "not json")
	causes, err := d.Causes(t.Context(), inbox.Filter{Since: time.Now().Add(-time.Hour)})
	require.NoError(t, err)
	require.Len(t, causes, 3)
	assert.Equal(t, []string{"failed", "malformed", "predecessor"}, []string{causes[0].Reason, causes[1].Reason, causes[2].Reason})
	assert.EqualValues(t, 2, causes[0].Count)

	second, err := d.List(t.Context(), causes[0].Filter(), inbox.Page{Offset: 1, Limit: 1})
	require.NoError(t, err)
	assert.EqualValues(t, 2, second.Total)
	require.Len(t, second.Events, 1)
	assert.Equal(t, "south2", second.Events[0].EventID)
}

func TestOperatorAdviceReleasesTheKey(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("it's", 1, "ok"), noted("it's", 4, "bad"), noted("it's", 5, "ok"))
	for _, step := range [][2]string{
		{"Settled up to sequence 1; 2 to 3 has not arrived; 2 held behind it.", `holdfast accept-gap --consumer c --event-id 'it'\''s4' --reason predecessor --why '...'`},
		{`Settled up to sequence 3; event "it's4" is parked (failed); 1 held behind it.`, `holdfast retry --consumer c --event-id 'it'\''s4' --reason failed --why '...'`},
	} {
		story := d.story("it's")
		assert.Equal(t, step, [2]string{story.Timelines[0].Summary, story.Advice[0].Command})
		d.act(story.Advice[0].Verb, story.Advice[0].Filter)
		d.fixed.Store(true)
	}
	story := d.story("it's")
	assert.Equal(t, "Settled up to sequence 5; nothing waits.", story.Timelines[0].Summary)
	history, err := d.History(t.Context(), "c", inbox.Page{})
	require.NoError(t, err)
	require.Len(t, history, 2)
	assert.Equal(t, history, story.Actions)
	assert.Equal(t, []string{"retry", "on-call", "a test"}, []string{history[0].Command, history[0].Who, history[0].Why})
	assert.NotNil(t, history[0].FinishedAt)
}

func TestOperatorShowsAConflictBesideItsFirstCopy(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("A", 2, "first"), noted("A", 2, "second"))
	id := d.story("A").Aside.Events[0].ID
	e, err := d.Event(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, noted("A", 2, "second"), string(e.Value))
	assert.Equal(t, "h", e.Headers[0].Key)
	assert.Equal(t, noted("A", 2, "first"), string(e.FirstCopy.Value))

	d.deliver(noted("A", 1, "ok"))
	e, err = d.Event(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, "settled", e.FirstCopy.State)

	d.act(inbox.Discard, inbox.Filter{ID: id, Revision: e.Revision})
	_, err = d.Event(t.Context(), id)
	assert.ErrorIs(t, err, inbox.ErrNotFound)
}

func TestOperatorSeeksAndPauses(t *testing.T) {
	d, ctx := newDesk(t, handlers.Contiguous), t.Context()
	points := []inbox.Point{
		{Partition: inbox.Partition{Topic: "t", Number: 0}, Offset: 3, End: 10},
		{Partition: inbox.Partition{Topic: "t", Number: 1}, Offset: 5, End: 6},
	}
	_, err := d.in.Claim(ctx, points)
	require.NoError(t, err)
	consumers, err := d.Consumers(ctx)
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
