package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

// model is the contract at its most naive: one delivery at a time, and a search of
// everything after each. It shares no code with the engine.
type model struct {
	variant
	contents map[string][]msg
	position map[string]int64
	owner    map[string]string
	waiting  []msg
	blocked  map[string]string // by id, the reason
	applied  map[string][]string
	aside    []string
}

type variant struct {
	name, contract, scope, producers string
	order                            handlers.Order
}

var variants = []variant{
	{"contiguous", "contiguous", "key", "owner", handlers.Contiguous},
	{"contiguous shared", "contiguous", "key", "shared", handlers.Contiguous.SharedSequence()},
	{"contiguous separate", "contiguous", "key", "separate", handlers.Contiguous.SeparateSequences()},
	{"contiguous per producer", "contiguous", "producer", "owner", handlers.Contiguous.PerProducer()},
	{"contiguous feed", "contiguous", "feed", "owner", handlers.Contiguous.WholeFeed()},
	{"chained", "chained", "key", "owner", handlers.Chained},
	{"latest", "latest", "key", "owner", handlers.Latest},
	{"arrival", "arrival", "key", "owner", handlers.Arrival},
	{"independent", "independent", "key", "shared", handlers.Independent},
}

func (v variant) stream(m msg) string {
	stream := map[string]string{"key": m.Key, "producer": m.Producer}[v.scope]
	if v.producers == "separate" {
		stream += "/" + m.Producer
	}
	if v.contract == "independent" {
		return m.ID
	}
	return stream
}

func (v variant) numbered() bool { return v.contract != "arrival" && v.contract != "independent" }

func (d *model) sameLine(a, b msg) bool {
	return d.stream(a) == d.stream(b) && (d.producers != "owner" || a.Producer == b.Producer)
}

func (d *model) deliver(m msg) {
	seen := d.contents[m.ID]
	if slices.ContainsFunc(seen, func(other msg) bool { return other == m }) {
		return
	}
	d.contents[m.ID] = append(seen, m)
	rival := func(w msg) bool { return d.numbered() && d.sameLine(w, m) && w.Seq == m.Seq }
	switch {
	case len(seen) > 0:
		d.aside = append(d.aside, m.ID+" parked conflict")
	case slices.ContainsFunc(d.waiting, rival):
		d.aside = append(d.aside, m.ID+" parked sequence_taken")
	default:
		d.waiting = append(d.waiting, m)
	}
	for d.step() {
	}
}

// step moves one waiting event, if any can move.
func (d *model) step() bool {
	for i, m := range d.waiting {
		stream := d.stream(m)
		position := d.position[stream]
		owner, owned := d.owner[stream]
		behind := slices.ContainsFunc(d.waiting, func(w msg) bool {
			return d.sameLine(w, m) && (d.numbered() && w.Seq < m.Seq || !d.numbered() && slices.Index(d.waiting, w) < i)
		})
		switch {
		case owned && d.producers == "owner" && owner != m.Producer:
			d.aside = append(d.aside, m.ID+" parked foreign_producer")
		case d.contract == "latest" && m.Seq < position: // stale
		case d.numbered() && m.Seq <= position:
			d.aside = append(d.aside, m.ID+" parked sequence_taken")
		case behind, d.blocked[m.ID] != "", d.contract != "latest" && d.numbered() && m.Prev != position:
			continue
		case m.Type == "strange":
			d.blocked[m.ID] = "unknown_type"
			return true
		case m.Do != "" && m.Do != "other" && m.Type == "":
			d.blocked[m.ID] = "failed"
			return true
		default:
			d.position[stream], d.owner[stream] = m.Seq, m.Producer
			if m.Type == "" {
				d.applied[stream] = append(d.applied[stream], m.ID)
			}
		}
		d.waiting = slices.Delete(d.waiting, i, i+1)
		return true
	}
	return false
}

func (d *model) unsettled() []string {
	rows := slices.Clone(d.aside)
	for _, m := range d.waiting {
		if reason := d.blocked[m.ID]; reason != "" {
			rows = append(rows, m.ID+" parked "+reason)
		} else {
			rows = append(rows, m.ID+" held predecessor")
		}
	}
	return rows
}

// history makes each stream's events, spoils some, and shuffles them a little or a lot.
func (v variant) history(random *rand.Rand, size int, spoil bool) (msgs []msg) {
	last := map[string]int64{}
	for n := range size {
		m := msg{ID: fmt.Sprint("e", n), Key: fmt.Sprint("k", random.IntN(1+size/15))}
		if v.producers != "owner" || v.scope == "producer" {
			m.Producer = fmt.Sprint(random.IntN(2))
		}
		m.Prev = last[v.stream(m)]
		if m.Seq = m.Prev + 1; v.contract == "chained" || v.contract == "latest" {
			m.Seq += random.Int64N(3)
		}
		last[v.stream(m)] = m.Seq
		other := m
		other.ID += "x"
		switch dice := random.IntN(100); {
		case dice < 15:
			msgs = append(msgs, m)
		case !spoil:
		case dice < 17:
			m.Do = []string{"return", "queue", "exec"}[random.IntN(3)]
		case dice < 18:
			m.Type = "strange"
		case dice < 22:
			m.Type = "ignored"
		case dice < 23:
			continue // never arrives
		case dice < 27:
			other.ID, other.Do = m.ID, "other"
			msgs = append(msgs, other, other)
		case dice < 31:
			msgs = append(msgs, other)
		case dice < 36 && v.producers == "owner" && v.scope != "producer":
			other.Producer = "Q"
			msgs = append(msgs, other)
		}
		msgs = append(msgs, m)
	}
	reach := 1 + random.IntN(len(msgs))
	for range len(msgs) / 3 {
		i := random.IntN(len(msgs))
		j := min(i+random.IntN(reach), len(msgs)-1)
		msgs[i], msgs[j] = msgs[j], msgs[i]
	}
	return msgs
}

func failAsTold(ctx context.Context, tx *handlers.Tx, e handlers.Event[note]) (err error) {
	switch e.Payload.Do {
	case "return":
		return handlers.Permanent(errors.New("told to"))
	case "queue":
		tx.Queue(`select 1 / $1::int`, 0)
	case "exec":
		_, err = tx.Exec(ctx, `select 1 / $1::int`, 0)
	}
	return err
}

func (v variant) expect(msgs []msg) *model {
	d := &model{
		variant: v, contents: map[string][]msg{}, position: map[string]int64{}, owner: map[string]string{},
		blocked: map[string]string{}, applied: map[string][]string{},
	}
	for _, m := range msgs {
		d.deliver(m)
	}
	return d
}

func (d *model) check(t *testing.T, g *rig, consumer string) {
	t.Helper()
	applied := map[string][]string{}
	for _, id := range g.texts(`select id from effects where consumer = $1 order by n`, consumer) {
		stream := d.stream(d.contents[id][0])
		applied[stream] = append(applied[stream], id)
	}
	require.Equal(t, d.applied, applied, consumer)
	// A rival of a producer that then loses the key is foreign as well, so those reasons count as one.
	blur := func(rows []string) []string {
		for i, row := range rows {
			var id, state, reason string
			_, _ = fmt.Sscan(row, &id, &state, &reason)
			if owner, owned := d.owner[d.stream(d.contents[id][0])]; reason == "sequence_taken" && owned && d.producers == "owner" && owner != d.contents[id][0].Producer {
				rows[i] = id + " parked foreign_producer"
			}
		}
		return rows
	}
	require.ElementsMatch(t, blur(d.unsettled()),
		g.texts(`select concat_ws(' ', event_id, state, reason) from holdfast.unsettled where consumer = $1`, consumer), consumer)
}

func TestRandomDeliveriesAndBatchesMatchTheModel(t *testing.T) {
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			database := newRig(t, recording("first", v.order, nil), inbox.Settings{})
			for seed := range uint64(12) {
				random, name := rand.New(rand.NewPCG(seed, 1)), fmt.Sprint("seed ", seed)
				size, largestBatch := 60, 1+random.IntN(30)
				if seed%4 == 0 { // large batches look up only the ids that seem known
					size, largestBatch = 500, 400
				}
				msgs := v.history(random, size, true)
				g := database.beside(recording(name, v.order, failAsTold), inbox.Settings{IgnoreTypes: []string{"ign*"}})
				for items := g.items(msgs...); len(items) > 0; {
					g.lane.SetLimit(1 + random.IntN(largestBatch))
					result, err := g.lane.Process(t.Context(), items)
					require.NoError(t, err)
					items = slices.Concat(result.Again, items[result.Done:])
				}
				v.expect(msgs).check(t, g, name)
			}
		})
	}
}

func TestInstancesThatRaceOverTheSameKeysApplyEachEventOnceAndInOrder(t *testing.T) {
	for _, v := range []variant{variants[0], variants[5], variants[8]} {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(7, 7))
			msgs := v.history(random, 900, false)
			first := newRig(t, recording("racing", v.order, nil), inbox.Settings{})
			var instances sync.WaitGroup
			for instance := range 3 {
				g := first.beside(recording("racing", v.order, nil), inbox.Settings{})
				var share []msg // each event reaches two of the three
				for i, m := range msgs {
					if i%3 != instance {
						share = append(share, m)
					}
				}
				items := g.items(share...)
				instances.Go(func() {
					for chunk := range slices.Chunk(items, 3+70*instance) {
						assert.NoError(t, g.try(chunk))
					}
				})
			}
			instances.Wait()
			v.expect(msgs).check(t, first, "racing")
		})
	}
}
