package handlers_test

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

var refundFields = handlers.JSON{Key: "payload.order", Sequence: "payload.number", Previous: "payload.after"}

func refunds() *handlers.Registry {
	r := handlers.New("refunds", handlers.Chained, refundFields)
	handlers.On(r, "order.refunded", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[struct{ Cents int64 }]) error {
		tx.Queue(`insert into refunds values ($1, $2, $3)`, e.Key, e.Sequence, e.Payload.Cents)
		return nil
	})
	return r
}

// Chained needs a key, a sequence and the predecessor's number, which a key's first event leaves
// out. Refund 7 is held until refund 3, which it names, has settled. Nothing waits for 4, 5 or 6.
func ExampleOrder_chained() {
	record := event.Record{Value: []byte(`{"event_id": "r7", "event_type": "order.refunded",
		"payload": {"order": "A", "number": 7, "after": 3, "cents": 950}}`)}
	e, _, err := event.Read(context.Background(), refundFields, &record, event.Settings{})
	fmt.Println("key", e.Key, "sequence", e.Sequence.Value, "previous", e.Previous.Value, err)
	// Output: key A sequence 7 previous 3 <nil>
}
