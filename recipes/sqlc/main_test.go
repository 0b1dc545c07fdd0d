package main

import (
	"fmt"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func teaAndCake(id, account string, cakeCents int) *kgo.Record {
	return testenv.Record(account, fmt.Sprintf(`{"event_id": %q, "event_type": "account.invoiced",
		"payload": {"lines": [{"item": "tea", "cents": 100}, {"item": "cake", "cents": %d}]}}`, id, cakeCents))
}

func TestGeneratedQueriesCommitWithTheEvent(t *testing.T) {
	w := testenv.New(t)
	first := teaAndCake("1", "A", 200)
	w.Send(first, first, teaAndCake("2", "B", 300), teaAndCake("3", "A", 900))
	w.Start(nil)
	w.Drain("invoices")

	// Neither the duplicate nor the refused invoice has left a write.
	w.Expect(`select * from balances`, "A | 300", "B | 400")
	w.Expect(`select * from invoice_lines`, "A | tea | 100", "A | cake | 200", "B | tea | 100", "B | cake | 300")
	w.Expect(`select * from item_sales`, "tea | 2", "cake | 2")
	w.Expect(`select event_id, state, detail like '%would owe 1300 cents%' from holdfast.unsettled`, "3 | parked | t")
}
