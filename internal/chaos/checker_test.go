package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/internal/testenv/history"
)

func TestTheCheckerTellsEachViolationApart(t *testing.T) {
	m := newModel(1)
	stock := m.open(tally)
	for range 4 {
		m.next(stock)
	}
	want, _ := m.expected()
	after := func(sequences ...int64) history.Table {
		table := history.Table{}
		for _, sequence := range sequences {
			table.Apply(m.event(stock, sequence))
		}
		return table
	}
	right := snapshot{stocks: after(1, 2, 3, 4)}
	held := []unsettled{{Key: stock, Sequence: 4, State: "held"}}
	retrying := []unsettled{{Key: stock, Sequence: 4, State: "retrying", Attempts: 1}}

	for name, test := range map[string]struct {
		meanwhile, atRest snapshot
		found             []violation
	}{
		"all is well":          {snapshot{after(1, 2), held}, right, nil},
		"the last is lost":     {snapshot{}, snapshot{stocks: after(1, 2, 3)}, []violation{lost}},
		"all are lost":         {snapshot{}, snapshot{}, []violation{lost}},
		"one is doubled":       {snapshot{}, snapshot{stocks: after(1, 2, 3, 3, 4)}, []violation{doubled}},
		"a restore hides it":   {snapshot{stocks: after(1, 2, 2)}, right, []violation{doubled}},
		"one overtakes":        {snapshot{stocks: after(1, 3)}, right, []violation{outOfOrder}},
		"one stays held":       {snapshot{}, snapshot{after(1, 2, 3), held}, []violation{stranded}},
		"one costs an attempt": {snapshot{after(1, 2, 3), retrying}, right, []violation{charged}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newChecker()
			c.checkAlways(test.meanwhile)
			c.checkAtRest(test.atRest, want)
			assert.Equal(t, test.found, c.seen())
		})
	}
}
