package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/internal/testenv/stockapi"
)

func TestLedgerNoticesWhatBreaksTheStory(t *testing.T) {
	added := func(by, quantity, sequence int64) answered {
		return answered{order: order{stock: "A", by: by}, reply: stockapi.Reply{Status: 200, Quantity: quantity, Sequence: sequence}}
	}
	for name, c := range map[string]struct {
		next answered
		want []violation
	}{
		"in order":     {added(2, 7, 3), nil},
		"run twice":    {added(2, 9, 4), []violation{doubled}},
		"forgotten":    {added(5, 5, 2), []violation{lost}},
		"miscounted":   {added(2, 2, 3), []violation{outOfOrder}},
		"out of range": {added(-6, -1, 3), []violation{misbehaved}},
	} {
		checker := newChecker()
		book := ledger{entries: []answered{c.next, added(5, 5, 2), added(0, 0, 1)}}
		book.replay(checker)
		assert.Equal(t, c.want, checker.seen(), name)
	}
}
