// Command setting leaves its topic's format to HOLDFAST_DECODER and HOLDFAST_FIELD_*.
package main

import (
	"context"
	"embed"
	"log"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/decoders"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed *.sql
var migrations embed.FS

type paid struct{ Cents int64 }

func main() {
	decoder, err := decoders.FromEnv(event.JSON{Key: "payload.order_no"})
	if err != nil {
		log.Fatal(err)
	}
	r := handlers.New("billing", handlers.Arrival, decoder)
	r.Migrations("billing", migrations)
	handlers.On(r, "order.paid", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[paid]) error {
		tx.Queue(`insert into payments values ($1, $2)`, e.Key, e.Payload.Cents)
		return nil
	})
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
