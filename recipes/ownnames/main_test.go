package main

import (
	"testing"

	"example.com/recipes/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func TestOwnNames(t *testing.T) {
	w := testenv.New(t)
	w.Send(
		testenv.Record("17", `{"msgId": "m1", "order": {"no": 17}, "sentAt": "2027-01-02T09:00:00Z", "amountCents": 950}`, "kind=OrderPaid"),
		// The same event, sent later and spelled otherwise.
		testenv.Record("17", `{"amountCents": 950.0, "sentAt": "2027-01-02T09:05:00Z", "order": {"no": "17"}, "msgId": "m1"}`, "kind=OrderPaid"),
		testenv.Record("18", `{"msgId": "m2", "order": {"no": 18}}`, "kind=CartViewed"),
		testenv.Record("19", `{"order": {"no": 19}, "amountCents": 5}`, "kind=OrderPaid"),
	)
	w.Start(nil)
	w.Drain("billing")

	w.Expect(`select order_no, cents, paid_at at time zone 'UTC' from payments`, "17 | 950 | 2027-01-02 09:00:00")
	w.Expect(`select key, reason, detail like '%msgId%' from holdfast.unsettled`, "19 | malformed | t")
}
