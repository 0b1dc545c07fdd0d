package main

import (
	"fmt"
	"strconv"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

// forms are the ways in which Kafka Connect's settings write one row of an outbox table.
func forms(id, order, payload string) []*kgo.Record {
	wrap := func(kind, value string) string {
		return fmt.Sprintf(`{"schema": {"type": %q, "optional": false}, "payload": %s}`, kind, value)
	}
	key, text := strconv.Quote(order), strconv.Quote(payload)
	return []*kgo.Record{
		testenv.Record(wrap("string", key), wrap("string", text), "id="+id),    // JsonConverter's defaults
		testenv.Record(wrap("string", key), wrap("struct", payload), "id="+id), // table.expand.json.payload=true
		testenv.Record(key, text, "id="+id),                                    // schemas.enable=false
		testenv.Record(order, payload, "id="+id),                               // StringConverter
	}
}

func TestEveryFormIsTheSameEvent(t *testing.T) {
	w := testenv.New(t)
	for i, order := range []string{"A", "B", "C", "D"} {
		w.Send(forms("event-"+order, order, `{"status": "paid"}`)[i])
	}
	w.Start(nil)
	w.Drain("order-log")
	once := []string{"A | paid", "B | paid", "C | paid", "D | paid"}
	w.Expect(`select * from order_log`, once...)

	// A connector that restarts with other settings sends rows again.
	w.Send(forms("event-A", "A", `{"status":"paid"}`)...)
	w.Drain("order-log")
	w.Expect(`select * from order_log`, once...)
	w.ExpectUnsettled()
}
