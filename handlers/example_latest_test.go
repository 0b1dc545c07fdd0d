package handlers_test

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

var priceFields = handlers.JSON{Key: "payload.product", Sequence: "payload.revision"}

func prices() *handlers.Registry {
	r := handlers.New("prices", handlers.Latest, priceFields)
	handlers.On(r, "price.set", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[struct{ Cents int64 }]) error {
		tx.Queue(`insert into prices values ($1, $2) on conflict (product) do update set cents = $2`, e.Key, e.Payload.Cents)
		return nil
	})
	return r
}

// Latest needs a key and a sequence, and events that carry the whole state. Revision 9 applies at
// once, and a lower one that comes later is stale, so an old price never replaces a newer one.
func ExampleOrder_latest() {
	record := event.Record{Value: []byte(`{"event_id": "p9", "event_type": "price.set",
		"payload": {"product": "bolt", "revision": 9, "cents": 12}}`)}
	e, _, err := event.Read(context.Background(), priceFields, &record, event.Settings{})
	fmt.Println("key", e.Key, "sequence", e.Sequence.Value, err)
	// Output: key bolt sequence 9 <nil>
}
