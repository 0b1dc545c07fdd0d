package inbox_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

// crowd makes a batch large enough that ids which seem new aren't looked up.
func crowd() (msgs []msg) {
	for n := range 150 {
		msgs = append(msgs, numbered(fmt.Sprint("crowd", n, "-"), 1, ""))
	}
	return msgs
}

// countingRuns returns a rig that records effects, and the number of its handler's runs.
func countingRuns(t *testing.T, order handlers.Order) (*rig, *int) {
	r, runs := handlers.New("c", order, msgFormat), new(int)
	handlers.On(r, "noted", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[note]) error {
		*runs++
		tx.Queue(`insert into effects (id, key) values ($1, $2)`, e.ID, e.Key)
		return nil
	})
	return newRig(t, r, inbox.Settings{}), runs
}

func TestCopiesAndConflictsInALargeBatch(t *testing.T) {
	a1, a2, a3 := numbered("a", 1, ""), numbered("a", 2, ""), numbered("a", 3, "")
	const conflict = "a1 parked conflict 0"
	for name, c := range map[string]struct {
		before, batch      []msg
		effects, unsettled []string
		// rollsBack says that only the unique index can notice.
		rollsBack bool
	}{
		"a copy":                   {batch: []msg{a1, a1, a2, a1}, effects: []string{"a1", "a2"}},
		"a copy of an early event": {batch: []msg{a2, a2, a1, a1}, effects: []string{"a1", "a2"}},
		"a copy of a held event":   {before: []msg{a3}, batch: []msg{a3, a3}, unsettled: []string{"a3 held predecessor 0"}},
		"a copy of a settled one":  {before: []msg{a1}, batch: []msg{a2, a1}, effects: []string{"a1", "a2"}},
		"other content, twice": {
			batch: []msg{a1, numbered("a", 1, "x"), numbered("a", 1, "x"), a1}, effects: []string{"a1"}, unsettled: []string{conflict},
		},
		"a number with another id": {
			batch: []msg{a1, {ID: "z", Key: "a", Seq: 1}}, effects: []string{"a1"}, unsettled: []string{"z parked sequence_taken 0"},
		},
		"an id with the next number": {
			batch: []msg{a1, {ID: "a1", Key: "a", Seq: 2}, a2}, effects: []string{"a1", "a2"}, unsettled: []string{conflict}, rollsBack: true,
		},
		"an id with another key": {
			batch: []msg{a1, {ID: "a1", Key: "b", Seq: 1}}, effects: []string{"a1"}, unsettled: []string{conflict}, rollsBack: true,
		},
		"a stored id with another key, twice": {
			before: []msg{a1}, batch: []msg{{ID: "a1", Key: "b", Seq: 1}, {ID: "a1", Key: "b", Seq: 1}},
			effects: []string{"a1"}, unsettled: []string{conflict}, rollsBack: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, runs := countingRuns(t, handlers.Contiguous)
			g.deliver(c.before...)
			g.deliver(append(crowd(), c.batch...)...)
			assert.Equal(t, fmt.Sprint(c.effects), fmt.Sprint(g.texts(`select id from effects where key not like 'crowd%' order by n`)))
			assert.ElementsMatch(t, c.unsettled, g.unsettled())
			if !c.rollsBack {
				assert.Len(t, g.effects(), *runs, "each handler ran once")
			}
		})
	}
}

// Successive large batches also reuse each other's memory.
func TestLargeBatchesGiveWhatOneEventAtATimeGives(t *testing.T) {
	for name, order := range map[string]handlers.Order{"contiguous": handlers.Contiguous, "chained": handlers.Chained, "latest": handlers.Latest} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(4, 4))
			singly, _ := countingRuns(t, order)
			together, runs := countingRuns(t, order)
			const rounds = 4
			var sent []msg
			next := map[string]int64{}
			for round := range rounds {
				first := len(sent)
				for range 140 + 40*(round%2) {
					key := fmt.Sprint("k", random.IntN(20), "-")
					m := numbered(key, next[key]+1, "")
					switch dice := random.IntN(20); {
					case len(sent) == 0 || dice > 5:
						next[key]++
					case dice < 3:
						m = sent[random.IntN(len(sent))]
					case dice == 3:
						m = sent[random.IntN(len(sent))]
						m.Do = "other"
					case dice == 4 && round == rounds-1: // a reused id may cost a rollback
						m.ID = sent[random.IntN(len(sent))].ID
					default:
						m = numbered(key, next[key]+3, "")
					}
					sent = append(sent, m)
					singly.deliver(m)
				}
				together.deliver(sent[first:]...)
				if round < rounds-1 {
					assert.Len(t, together.effects(), *runs, "each handler ran once")
				}
			}
			const byKey = `select id from effects order by key, n`
			assert.Equal(t, singly.texts(byKey), together.texts(byKey))
			assert.Equal(t, singly.unsettled(), together.unsettled())
		})
	}
}
