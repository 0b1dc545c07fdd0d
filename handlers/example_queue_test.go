package handlers_test

import (
	"context"
	"log"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/handlers"
)

func signIns() *handlers.Registry {
	r := handlers.New("audit", handlers.Independent, handlers.JSON{})
	handlers.On(r, "user.signed_in", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[struct{}]) error {
		tx.Queue(`insert into sign_ins values ($1, $2)`, e.Key, e.OccurredAt)
		return nil
	})
	return r
}

// Queued statements travel together with those of other events. One that fails is blamed on its
// own event, and the others apply.
func ExampleTx_Queue() {
	if err := consumer.Main(signIns()); err != nil {
		log.Fatal(err)
	}
}
