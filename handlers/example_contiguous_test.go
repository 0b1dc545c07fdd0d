package handlers_test

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

var entryFields = handlers.JSON{Key: "payload.account", Sequence: "payload.number"}

func ledger() *handlers.Registry {
	r := handlers.New("ledger", handlers.Contiguous, entryFields)
	handlers.On(r, "entry.booked", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[struct{ Cents int64 }]) error {
		tx.Queue(`insert into entries values ($1, $2, $3)`, e.Key, e.Sequence, e.Payload.Cents)
		return nil
	})
	return r
}

// Contiguous needs a key and a sequence. An account's entries apply as 1, 2, 3, however they
// arrive: entry 2 is held until entry 1 has settled, while other accounts go on.
func ExampleOrder_contiguous() {
	record := event.Record{Value: []byte(`{"event_id": "e2", "event_type": "entry.booked",
		"payload": {"account": "A", "number": 2, "cents": 950}}`)}
	e, _, err := event.Read(context.Background(), entryFields, &record, event.Settings{})
	fmt.Println("key", e.Key, "sequence", e.Sequence.Value, err)
	// Output: key A sequence 2 <nil>
}
