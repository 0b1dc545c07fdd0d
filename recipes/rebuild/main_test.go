package main

import (
	"net/http"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/stretchr/testify/assert"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func TestARebuildTakesTheLiveConsumersPlace(t *testing.T) {
	w := testenv.New(t)
	before := w.Start(nil)
	w.Send(testenv.Bookings("A", 1, 100)...)
	w.Send(testenv.Bookings("B", 3, 4)...)
	w.Drain("balances")
	w.Holdfast("accept-gap", "--consumer", "balances", "--key", "B", "--why", "lost by the producer")
	w.Expect(`select * from balances`, "A | 1000", "B | 20")
	before.Stop()

	w.FixHTTPAddr()
	both := w.Start(nil, "both")
	w.ExpectHTTP("/readyz", http.StatusOK, "")
	w.Eventually(func(c *assert.CollectT) { assert.Contains(c, w.Holdfast("status"), "rebuilding balances: 100%") })
	swapped := w.Holdfast("swap", "--consumer", "balances-2", "--why", "counts the bookings",
		"--sql", "create or replace view balances as select * from balances_2; drop table balances_1")
	assert.Contains(t, swapped, "balances-2 has replaced balances")
	w.Send(testenv.Bookings("A", 101, 102)...)
	w.Expect(`select * from balances`, "A | 1020 | 102", "B | 20 | 2")
	assert.Contains(t, w.Holdfast("status"), "replaced by balances-2")

	// The old consumer's code can stay for a while, though its table is gone.
	both.Stop()
	w.Start(nil, "both")
	w.ExpectHTTP("/readyz", http.StatusOK, "")
	w.ExpectUnsettled()
}
