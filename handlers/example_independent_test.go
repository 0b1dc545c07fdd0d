package handlers_test

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

var exportFields = handlers.JSON{ID: "event_id"}

func exports() *handlers.Registry {
	r := handlers.New("exports", handlers.Independent, exportFields)
	handlers.On(r, "report.exported", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[struct{ Report string }]) error {
		tx.Queue(`insert into exports values ($1, $2)`, e.ID, e.Payload.Report)
		return nil
	})
	return r
}

// Independent needs only an id. Each event applies once, in no promised order, and one that fails
// makes no other wait.
func ExampleOrder_independent() {
	record := event.Record{Value: []byte(`{"event_id": "x1", "event_type": "report.exported",
		"payload": {"report": "sales"}}`)}
	e, _, err := event.Read(context.Background(), exportFields, &record, event.Settings{})
	fmt.Println("id", e.ID, err)
	// Output: id x1 <nil>
}
