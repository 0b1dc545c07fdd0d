package main

import (
	"fmt"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func orderPaid(order string, version int, payload string) *kgo.Record {
	return testenv.Record(order, fmt.Sprintf(
		`{"event_id": "paid-%s", "event_type": "order.paid", "schema_version": %d, "payload": %s}`, order, version, payload))
}

func TestOldVersionsReachTheNewestHandler(t *testing.T) {
	w := testenv.New(t)
	w.Send(
		orderPaid("A", 1, `{"euros": 9}`),
		orderPaid("B", 2, `{"cents": 950}`),
		orderPaid("C", 3, `{"cents": 700, "currency": "USD"}`),
		orderPaid("D", 4, `{"amount": "7.00 USD"}`),
		orderPaid("E", 1, `{"euros": -1}`),
		orderPaid("A", 2, `{"cents": 900}`), // content is compared before upcasting
	)
	w.Start(nil)
	w.Drain("billing")

	w.Expect(`select * from payments`, "A | 900 | EUR", "B | 950 | EUR", "C | 700 | USD")
	w.ExpectUnsettled("D | parked | unknown_version", "E | parked | invalid", "A | parked | conflict")
}
