package handlers_test

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

var scanFields = handlers.JSON{Key: "kafka:key"}

func tracking() *handlers.Registry {
	r := handlers.New("tracking", handlers.Arrival, scanFields)
	handlers.On(r, "parcel.scanned", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[struct{ Place string }]) error {
		tx.Queue(`insert into scans values ($1, $2)`, e.Key, e.Payload.Place)
		return nil
	})
	return r
}

// Arrival needs only a key, which the producer keeps on one partition. A parcel's scans apply in
// Kafka's order. If one fails, that parcel's later scans wait, while other parcels go on.
func ExampleOrder_arrival() {
	record := event.Record{Key: []byte("P1"), Value: []byte(`{"event_id": "s1", "event_type": "parcel.scanned",
		"payload": {"place": "Osaka"}}`)}
	e, _, err := event.Read(context.Background(), scanFields, &record, event.Settings{})
	fmt.Println("key", e.Key, err)
	// Output: key P1 <nil>
}
