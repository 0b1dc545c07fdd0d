// Package history generates stock events, delivers them as badly as asked, and says what table they
// must give. Everything follows from the seed, and memory grows with the keys, not the events.
package history

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"
)

// History describes a stream of valid stock events. Shares run from 0 to 1.
type History struct {
	Seed  uint64
	Count int // distinct events
	Keys  int // stocks to draw from

	Zipf           bool    // a few stocks get most events; otherwise all are equally likely
	Absolute       float64 // share of changes that carry resulting_quantity
	Deletions      float64 // share of events that delete their stock, which its next event creates again
	IdempotencyIDs bool    // every change carries an idempotency_id of its own

	Duplicates float64 // share of events that are delivered twice
	OutOfOrder float64 // share of events that are delivered after their successor
	Spread     bool    // a stock's events lie on any partition; otherwise on its own
}

// Each use of randomness has its own stream, so how events are delivered never changes what they are.
const (
	eventStream byte = iota
	deliveryStream
)

func (h History) source(stream byte) *rand.ChaCha8 {
	seed := [32]byte{stream}
	binary.LittleEndian.PutUint64(seed[1:], h.Seed)
	return rand.NewChaCha8(seed)
}

// aggregate is what the producer knows of a stock.
type aggregate struct {
	id       string
	exists   bool
	sequence int64
	quantity int64
}

// Events yields each event once, in the order in which they happened.
func (h History) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		source := h.source(eventStream)
		random := rand.New(source)
		newID := func() uuid.UUID { return uuid.Must(uuid.NewRandomFromReader(source)) }
		pick := func() int { return random.IntN(h.Keys) }
		if h.Zipf {
			zipf := rand.NewZipf(random, 1.1, 1, uint64(h.Keys-1))
			pick = func() int { return int(zipf.Uint64()) }
		}

		stocks := make([]aggregate, h.Keys)
		clock := time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
		for range h.Count {
			key := pick()
			stock := &stocks[key]
			if stock.id == "" {
				stock.id = fmt.Sprintf("stock-%07d", key)
			}
			e := h.next(stock, random)
			clock = clock.Add(time.Millisecond)
			e.ID, e.OccurredAt = newID(), clock
			if h.IdempotencyIDs && e.Count != 0 {
				e.IdempotencyID = newID().String()
			}
			if !yield(e) {
				return
			}
		}
	}
}

// next decides what happens to a stock. Its quantity never falls below 0.
func (h History) next(stock *aggregate, random *rand.Rand) Event {
	stock.sequence++
	e := Event{StockID: stock.id, Sequence: stock.sequence}
	switch {
	case !stock.exists:
		e.Type, e.ProductID = Created, fmt.Sprintf("product-%03d", random.IntN(1000))
		stock.exists, stock.quantity = true, 0
	case random.Float64() < h.Deletions:
		e.Type = Deleted
		stock.exists = false
	case stock.quantity > 0 && random.IntN(5) < 2:
		e.Type, e.Count = Decreased, 1+random.Int64N(min(stock.quantity, 100))
		stock.quantity -= e.Count
	default:
		e.Type, e.Count = Increased, 1+random.Int64N(100)
		stock.quantity += e.Count
	}
	if e.Count != 0 && random.Float64() < h.Absolute {
		e.Resulting = new(stock.quantity)
	}
	return e
}
