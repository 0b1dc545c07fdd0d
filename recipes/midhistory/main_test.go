package main

import (
	"fmt"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox/inboxtest"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

const entries = `select account, number from entries`

func TestSeedingFromASnapshot(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Exec(`create table snapshot (account text, number bigint); insert into snapshot values ('A', 41), ('B', 7)`)
	w.Send(testenv.Bookings("A", 40, 43)...)
	w.Send(testenv.Bookings("B", 9, 9)...) // the snapshot is too old for B, and that shows
	w.Send(testenv.Bookings("C", 1, 1)...)

	w.Holdfast("migrate")
	w.Holdfast("seed", "--consumer", "ledger", "--order", "contiguous",
		"--query", "select account, number from snapshot", "--why", "the topic begins mid-history")
	w.Start(nil)
	w.Drain("ledger")

	w.Expect(entries, "A | 42", "A | 43", "C | 1")
	w.Expect(`select key, state, waiting_for from holdfast.unsettled`, "B | held | 8")
}

func TestGivingUpOnTheBeginning(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Send(testenv.Bookings("A", 41, 42)...)
	w.Send(testenv.Bookings("B", 7, 7)...)
	w.Send(testenv.Bookings("B", 9, 9)...)
	w.Start(nil)
	w.Drain("ledger")
	w.Expect(entries)

	accept := []string{"accept-gap", "--consumer", "ledger", "--reason", "predecessor", "--why", "the topic begins mid-history"}
	assert.Contains(t, w.Holdfast(append(accept, "--dry-run")...), "2 keys")
	w.Holdfast(accept...)

	// Only each key's first gap is given up.
	w.Expect(entries, "A | 41", "A | 42", "B | 7")
	w.Expect(`select key, state, waiting_for from holdfast.unsettled`, "B | held | 8")
}

// balances is the other way out: each event has the whole balance, so none depends on an earlier one.
func balances() *handlers.Registry {
	type balance struct{ Cents int64 }

	r := handlers.New("balances", handlers.Latest, event.JSON{Key: "payload.account", Sequence: "payload.number"})
	handlers.Fold(handlers.NewTable[balance](r, "balances", "account"), "balance.changed", 1,
		func(row *handlers.Row[balance], e handlers.Event[balance]) error {
			row.Set(e.Payload)
			return nil
		})
	return r
}

func TestLatestNeedsNoBeginning(t *testing.T) {
	t.Parallel()
	kit := inboxtest.New(t, inboxtest.Config{
		ServerURL: testenv.ServerURL(t), Consumer: balances,
		Schema: `create table balances (account text primary key, cents bigint not null)`,
	})
	deliver := func(number, cents int) []string {
		return kit.Deliver(inboxtest.JSON(fmt.Sprintf(`{"event_id": "A-%d", "event_type": "balance.changed",
			"payload": {"account": "A", "number": %[1]d, "cents": %d}}`, number, cents))...)
	}

	assert.Equal(t, []string{"applied"}, deliver(41, 410))
	assert.Equal(t, []string{"applied"}, deliver(44, 440))
	assert.Equal(t, []string{"stale"}, deliver(42, 420))
	assert.Equal(t, []string{"A | 440"}, kit.Rows(`select * from balances`))
	assert.Empty(t, kit.Unsettled())
}
