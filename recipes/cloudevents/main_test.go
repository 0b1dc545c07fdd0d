package main

import (
	"fmt"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func binary(source, id, order, data string) *kgo.Record {
	return testenv.Record(order, data, "content-type=application/json", "ce_specversion=1.0",
		"ce_type=com.example.order.paid", "ce_source="+source, "ce_id="+id, "ce_subject="+order)
}

func structured(source, id, order, data string) *kgo.Record {
	return testenv.Record(order, fmt.Sprintf(
		`{"specversion": "1.0", "type": "com.example.order.paid", "source": %q, "id": %q, "subject": %q, "data": %s}`,
		source, id, order, data), "content-type=application/cloudevents+json")
}

func TestIdentityIsSourceAndIDInBothModes(t *testing.T) {
	w := testenv.New(t)
	w.Send(
		binary("/shop", "1", "A", `{"cents": 950}`),
		structured("/shop", "1", "A", `{"cents": 950}`), // a duplicate
		structured("/till", "1", "A", `{"cents": 950}`), // another event
		structured("/shop", "2", "B", `{"cents": 100}`),
		binary("/shop", "2", "B", `{"cents": 101}`), // a conflict
	)
	w.Start(nil)
	w.Drain("billing")

	w.Expect(`select * from payments`, "/shop 1 | A | 950", "/till 1 | A | 950", "/shop 2 | B | 100")
	w.ExpectUnsettled("B | parked | conflict")
}
