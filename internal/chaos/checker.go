package main

import (
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/testenv/history"
)

// violation is a way to break the promise.
type violation string

const (
	lost       violation = "lost"
	doubled    violation = "doubled"
	outOfOrder violation = "out of order"
	stranded   violation = "stranded"
	charged    violation = "wrongly charged"
	// misbehaved is a process that ended by itself, ignored SIGTERM or never caught up.
	misbehaved violation = "misbehaved"
)

var violations = []violation{lost, doubled, outOfOrder, stranded, charged, misbehaved}

// unsettled is a row of holdfast.unsettled.
type unsettled struct {
	Key      string
	Sequence int64
	State    string
	Reason   string
	Detail   string
	Attempts int
}

// snapshot is what the database holds.
type snapshot struct {
	stocks    history.Table
	unsettled []unsettled
}

// readSnapshot leaves out held events unless asked: under traffic they are many, and no fault.
func readSnapshot(ctx context.Context, pool *pgxpool.Pool, withHeld bool) (s snapshot, err error) {
	rows, _ := pool.Query(ctx, `select coalesce(key, ''), coalesce(sequence, 0), state, reason, detail, attempts
		from holdfast.unsettled where $1 or state <> 'held' or attempts > 0`, withHeld)
	if s.unsettled, err = pgx.CollectRows(rows, pgx.RowToStructByPos[unsettled]); err != nil {
		return s, err
	}
	s.stocks, err = history.ReadTable(ctx, pool)
	return s, err
}

// checker gathers violations, each once. It keeps them, as a restore wipes them from the database.
// Its methods may be called concurrently.
type checker struct {
	mu    sync.Mutex
	found map[violation]map[string]string // what is wrong, by its subject
}

func newChecker() *checker {
	c := &checker{found: map[violation]map[string]string{}}
	for _, v := range violations {
		c.found[v] = map[string]string{}
	}
	return c
}

func (c *checker) report(v violation, subject, format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.found[v][subject]; !known {
		c.found[v][subject] = fmt.Sprintf(format, args...)
	}
}

// seen lists the kinds of violation found so far.
func (c *checker) seen() (seen []violation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range violations {
		if len(c.found[v]) > 0 {
			seen = append(seen, v)
		}
	}
	return seen
}

func eventName(stock string, sequence int64) string { return fmt.Sprintf("%s #%d", stock, sequence) }

// digits yields how many times each change to a tally was applied, up to the last that was.
func digits(quantity int64) iter.Seq2[int64, int64] {
	return func(yield func(sequence, times int64) bool) {
		for sequence := int64(2); quantity > 0; sequence, quantity = sequence+1, quantity>>digitBits {
			if !yield(sequence, quantity%(1<<digitBits)) {
				return
			}
		}
	}
}

// checkAlways checks what must hold at every moment.
func (c *checker) checkAlways(s snapshot) {
	for stock, row := range s.stocks {
		if !isTally(stock) {
			continue
		}
		for sequence, times := range digits(row.Quantity) {
			switch {
			case times == 0:
				c.report(outOfOrder, eventName(stock, sequence), "was overtaken: the quantity was %O", row.Quantity)
			case times > 1:
				c.report(doubled, eventName(stock, sequence), "was applied %d times", times)
			}
		}
	}
	// Every event is valid in its turn, so none may ever cost an attempt.
	for _, u := range s.unsettled {
		if u.Attempts > 0 {
			c.report(charged, eventName(u.Key, u.Sequence), "is %s after %d attempts: %s", u.State, u.Attempts, u.Detail)
		}
	}
}

// checkAtRest checks what must hold once every event is delivered and has had its time.
func (c *checker) checkAtRest(s snapshot, want history.Table) {
	c.checkAlways(s)
	kept := map[string]bool{}
	for _, u := range s.unsettled {
		kept[eventName(u.Key, u.Sequence)], kept[u.Key] = true, true
		c.report(stranded, eventName(u.Key, u.Sequence), "is %s (%s): %s", u.State, u.Reason, u.Detail)
	}
	for stock, row := range want {
		got, exists := s.stocks[stock]
		if !exists || !isTally(stock) {
			if got != row && !kept[stock] {
				c.report(lost, stock, "is %+v, but should be %+v", got, row)
			}
			continue
		}
		for sequence := range digits(row.Quantity) {
			applied := got.Quantity>>(digitBits*(sequence-2))%(1<<digitBits) > 0
			if name := eventName(stock, sequence); !applied && !kept[name] {
				c.report(lost, name, "is neither applied nor kept")
			}
		}
		if got.Quantity > row.Quantity {
			c.report(doubled, stock, "is %O, but should be %O", got.Quantity, row.Quantity)
		}
	}
	for stock := range s.stocks {
		if _, wanted := want[stock]; !wanted && !kept[stock] {
			c.report(lost, stock, "should have been deleted")
		}
	}
}
