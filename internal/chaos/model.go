package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/internal/testenv/history"
)

// In a plain sum, faults can cancel out and order leaves no trace. So there are two kinds of stock,
// whose events make every fault show in the table or park an event.
const (
	// The nth change to a tally adds 8^n, so the nth octal digit of its quantity says how many times
	// that change was applied.
	tally = "tally"
	// A cycle is created, filled, emptied and deleted, over and over. Swap any two neighbours, even
	// within one transaction, and one of them is impossible.
	cycle = "cycle"

	digitBits = 3
	// lifetime is a stock's usual number of events. A tally's digits then fill 60 bits.
	lifetime = 21
	// openStocks is how many stocks take turns. Few enough that instances often meet on one.
	openStocks = 200
)

// model writes the events, and remembers how many each stock has had. It shares no code with the
// projector. Its methods may be called concurrently.
type model struct {
	seed uint64

	mu      sync.Mutex
	lengths map[string]int64
}

func newModel(seed uint64) *model {
	return &model{seed: seed, lengths: map[string]int64{}}
}

// open names a new stock.
func (m *model) open(kind string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	stock := kind + "-" + strconv.Itoa(len(m.lengths))
	m.lengths[stock] = 0
	return stock
}

// next returns a stock's next event, which the caller must deliver.
func (m *model) next(stock string) history.Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lengths[stock]++
	return m.event(stock, m.lengths[stock])
}

func isTally(stock string) bool { return strings.HasPrefix(stock, tally) }

func (m *model) event(stock string, sequence int64) history.Event {
	e := history.Event{
		ID:         uuid.NewSHA1(uuid.Nil, fmt.Append(nil, m.seed, " ", stock, " ", sequence)),
		OccurredAt: time.Unix(0, 0).UTC(),
		StockID:    stock,
		Sequence:   sequence,
	}
	switch step := sequence % 4; {
	case isTally(stock) && sequence > 1:
		e.Type, e.Count = history.Increased, 1<<(digitBits*(sequence-2))
	case step == 1:
		e.Type, e.ProductID = history.Created, fmt.Sprint("product-", sequence)
	case step == 2:
		e.Type, e.Count = history.Increased, sequence
	case step == 3:
		e.Type, e.Count = history.Decreased, sequence-1
	default:
		e.Type = history.Deleted
	}
	return e
}

// events yields the events of ever new stocks, in the order in which they happen, while more says so.
func (m *model) events(random *rand.Rand, more func() bool) iter.Seq[history.Event] {
	kinds := []string{tally, tally, cycle}
	return func(yield func(history.Event) bool) {
		var stocks [openStocks]string
		for more() {
			stock := &stocks[random.IntN(openStocks)]
			if *stock == "" {
				*stock = m.open(kinds[random.IntN(len(kinds))])
			}
			e := m.next(*stock)
			if e.Sequence == lifetime {
				*stock = ""
			}
			if !yield(e) {
				return
			}
		}
	}
}

// expected returns the table that the events so far must give, and their number.
func (m *model) expected() (table history.Table, events int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	table = history.Table{}
	for stock, length := range m.lengths {
		for sequence := range length {
			table.Apply(m.event(stock, sequence+1))
		}
		events += length
	}
	return table, events
}
