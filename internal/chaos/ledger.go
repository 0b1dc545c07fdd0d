package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/internal/testenv/stockapi"
)

// order is a command: a change to a stock, or its creation if by is 0.
type order struct {
	key, stock string
	by         int64
}

func (o order) request() stockapi.Request {
	if o.by == 0 {
		return stockapi.Create(o.key, o.stock)
	}
	return stockapi.Change(o.key, o.stock, o.by)
}

// answered is a command with its final answer.
type answered struct {
	order
	reply stockapi.Reply
	tries int
}

// ledger is all that the clients have been told. send may be called concurrently.
type ledger struct {
	mu      sync.Mutex
	entries []answered
}

// send retries a command until it has a final answer.
func (l *ledger) send(ctx context.Context, instances []stockapi.Client, o order) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reply, tries, err := stockapi.Insist(ctx, o.request(), instances...)
	if err != nil {
		return fmt.Errorf("command %s got no answer in %d tries: %w", o.key, tries, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, answered{o, reply, tries})
	return nil
}

// replay checks that the answers tell one story, and returns each stock's last. Every command
// has been answered, so a number that no answer has is a second effect, and a number that two
// have shows that the first was lost.
func (l *ledger) replay(c *checker) map[string]stockapi.Reply {
	slices.SortFunc(l.entries, func(a, b answered) int { return cmp.Compare(a.reply.Sequence, b.reply.Sequence) })
	last := map[string]stockapi.Reply{}
	for _, e := range l.entries {
		before, name := last[e.stock], eventName(e.stock, e.reply.Sequence)
		switch {
		case e.reply.Status == http.StatusConflict && e.by != 0:
			continue
		case e.reply.Status >= 300:
			c.report(misbehaved, "command "+e.key, "was answered %+v", e.reply)
			continue
		case e.reply.Sequence == before.Sequence:
			c.report(lost, name, "was given to two commands")
		case e.reply.Sequence > before.Sequence+1:
			c.report(doubled, eventName(e.stock, before.Sequence+1), "belongs to no command's answer")
		case e.reply.Quantity != before.Quantity+e.by:
			c.report(outOfOrder, name, "changed %d by %d to %d", before.Quantity, e.by, e.reply.Quantity)
		case e.reply.Quantity < 0 || e.reply.Quantity > shelfCapacity:
			c.report(misbehaved, name, "left the bounds, with %d", e.reply.Quantity)
		}
		last[e.stock] = e.reply
	}
	return last
}

func (l *ledger) print() {
	var refused, retried int
	for _, e := range l.entries {
		if e.reply.Status == http.StatusConflict {
			refused++
		}
		if e.tries > 1 {
			retried++
		}
	}
	fmt.Printf("%7d  commands through %s: %d refused, %d retried\n", len(l.entries), stockapi.Program, refused, retried)
}
