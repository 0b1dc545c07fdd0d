package inspect_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/inbox/inboxtest"
	"github.com/holdfast/holdfast/internal/inspect"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// desk has the views of the consumer "c". An event whose text is "bad" fails until fixed is set.
type desk struct {
	*inspect.Views
	t     *testing.T
	kit   *inboxtest.Kit
	fixed atomic.Bool
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	d := &desk{t: t}
	d.kit = inboxtest.New(t, inboxtest.Config{ServerURL: pgtest.URL(t), Consumer: func() *handlers.Registry {
		r := handlers.New("c", handlers.Contiguous, handlers.JSON{Key: "key", Sequence: "seq"})
		handlers.On(r, "noted", 1, func(_ context.Context, _ *handlers.Tx, e handlers.Event[struct{ Text string }]) error {
			if e.Payload.Text == "bad" && !d.fixed.Load() {
				return handlers.Permanent(fmt.Errorf("account %s refuses event %q at step %d", e.Key, e.ID, e.Sequence))
			}
			return nil
		})
		return r
	}})
	d.Views = inspect.New(d.kit.Pool)
	return d
}

// noted is an event whose id is its key and number, such as "A1".
func noted(key string, sequence int, text string) string {
	return fmt.Sprintf(`{"event_id":"%[1]s%[2]d","event_type":"noted","key":%[1]q,"seq":%[2]d,"payload":{"text":%[3]q}}`, key, sequence, text)
}

func (d *desk) deliver(values ...string) {
	records := inboxtest.JSON(values...)
	for i := range records {
		records[i].Headers = []event.Header{{Key: "h", Value: []byte("v")}}
	}
	d.kit.Deliver(records...)
}

// act stores a wish, and has it carried out.
func (d *desk) act(verb inbox.Verb, f inbox.Filter) {
	d.t.Helper()
	_, err := inbox.NewOperator(d.kit.Pool).Act(d.t.Context(), inbox.Request{Verb: verb, Filter: f, Intent: inbox.Intent{Who: "on-call", Why: "a test"}})
	require.NoError(d.t, err)
	d.kit.Retry()
}

func (d *desk) story(key string) inspect.Story {
	d.t.Helper()
	story, err := d.Story(d.t.Context(), "c", key)
	require.NoError(d.t, err)
	return story
}

func TestCausesGroupAlikeDetails(t *testing.T) {
	d := newDesk(t)
	d.deliver(noted("north", 1, "bad"), noted("north", 2, "ok"), noted("south", 1, "ok"), noted("south", 2, "bad"), "not json")
	causes, err := d.Causes(t.Context(), inbox.Filter{Since: time.Now().Add(-time.Hour)})
	require.NoError(t, err)
	require.Len(t, causes, 3)
	assert.Equal(t, []string{"failed", "malformed", "predecessor"}, []string{causes[0].Reason, causes[1].Reason, causes[2].Reason})
	assert.EqualValues(t, 2, causes[0].Count)

	second, err := d.List(t.Context(), causes[0].Filter(), inspect.Page{Offset: 1, Limit: 1})
	require.NoError(t, err)
	assert.EqualValues(t, 2, second.Total)
	require.Len(t, second.Events, 1)
	assert.Equal(t, "south2", second.Events[0].EventID)
}

func TestAdviceReleasesTheKey(t *testing.T) {
	d := newDesk(t)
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
	history, err := d.History(t.Context(), "c", inspect.Page{})
	require.NoError(t, err)
	require.Len(t, history, 2)
	assert.Equal(t, history, story.Actions)
	assert.Equal(t, []string{"retry", "on-call", "a test"}, []string{history[0].Command, history[0].Who, history[0].Why})
	assert.NotNil(t, history[0].FinishedAt)
}

func TestEventShowsAConflictBesideItsFirstCopy(t *testing.T) {
	d := newDesk(t)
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
