package inbox_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

// asking returns a rig whose gaps are overdue after a minute, and a function that
// lists what is asked for between two times from now.
func asking(t *testing.T, order handlers.Order) (*rig, func(since, now time.Duration) []string) {
	var asked []string
	r := recording("c", order, nil)
	r.FetchMissing(time.Minute, func(_ context.Context, gap handlers.Gap) ([]event.Record, error) {
		asked = append(asked, fmt.Sprint(gap.Key, " ", gap.First, "-", gap.Last))
		return nil, nil
	})
	g := newRig(t, r, inbox.Settings{})
	return g, func(since, now time.Duration) []string {
		asked = nil
		require.NoError(t, g.inbox.FetchMissing(t.Context(), time.Now().Add(since), time.Now().Add(now), func([]event.Record) {}))
		return asked
	}
}

func TestAllOfAKeysOldGapsAreAskedForTogether(t *testing.T) {
	t.Parallel()
	g, ask := asking(t, handlers.Contiguous)
	for _, seq := range []int64{1, 3, 4, 7, 9, 20} {
		g.deliver(numbered("a", seq, ""))
	}
	g.exec(`update holdfast.pending set received_at = received_at - interval '150 s' where sequence < 20`)
	assert.Equal(t, []string{"a 2-2", "a 5-6", "a 8-8"}, ask(-time.Minute, 0))
	assert.Empty(t, ask(0, time.Second), "until their age has doubled")
}

func TestAChainsGapsLeaveOutWhatItJumpsOver(t *testing.T) {
	t.Parallel()
	g, ask := asking(t, handlers.Chained)
	g.deliver(msg{ID: "1", Key: "a", Seq: 10, Prev: 5}, msg{ID: "2", Key: "a", Seq: 20, Prev: 10}, msg{ID: "3", Key: "a", Seq: 40, Prev: 30})
	assert.Equal(t, []string{"a 1-5", "a 21-30"}, ask(-time.Hour, 90*time.Second))
}

func TestGapsBeyondTheFirstPageAreAskedFor(t *testing.T) {
	t.Parallel()
	g, ask := asking(t, handlers.Contiguous)
	var msgs []msg
	var want []string
	for n := range 1100 {
		msgs, want = append(msgs, numbered(fmt.Sprint(n, "k"), 2, "")), append(want, fmt.Sprint(n, "k 1-1"))
	}
	g.deliver(msgs...)
	assert.ElementsMatch(t, want, ask(-time.Hour, 90*time.Second))
}
