package history

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// window is the most events by which a late or repeated delivery is put off. Some then fall in the
// same batch as their cause, and some don't.
const window = 5000

// Deliveries yields the events as a consumer meets them: each at least once, some twice, some late.
func (h History) Deliveries() iter.Seq[Event] { return h.Deliver(h.Events()) }

// Deliver is Deliveries for events from elsewhere.
func (h History) Deliver(events iter.Seq[Event]) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		random := rand.New(h.source(deliveryStream))
		withheld := map[string][]Event{} // by stock, until a later event has overtaken them
		due := make([][]Event, window)   // a ring, by the step at which they are delivered
		step := 0
		putOff := func(e Event) {
			at := (step + random.IntN(window)) % window
			due[at] = append(due[at], e)
		}
		deliver := func(events []Event) bool {
			return !slices.ContainsFunc(events, func(e Event) bool { return !yield(e) })
		}

		for e := range events {
			now := &due[step%window]
			if random.Float64() < h.OutOfOrder {
				withheld[e.StockID] = append(withheld[e.StockID], e)
			} else {
				*now = append(*now, e)
				for _, overtaken := range withheld[e.StockID] {
					putOff(overtaken)
				}
				delete(withheld, e.StockID)
			}
			if random.Float64() < h.Duplicates {
				putOff(e)
			}
			if !deliver(*now) {
				return
			}
			*now = (*now)[:0]
			step++
		}

		for _, id := range slices.Sorted(maps.Keys(withheld)) {
			due = append(due, withheld[id])
		}
		deliver(slices.Concat(due...))
	}
}

// Records yields the deliveries as records for a topic, keyed so that the default partitioner
// follows Spread.
func (h History) Records(topic string) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		delivery := 0
		for e := range h.Deliveries() {
			key := e.StockID
			if delivery++; h.Spread {
				key = strconv.Itoa(delivery)
			}
			if !yield(&kgo.Record{Topic: topic, Key: []byte(key), Value: e.JSON()}) {
				return
			}
		}
	}
}
