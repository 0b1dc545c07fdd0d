// Command midhistory reads a numbered topic whose first events have expired. The code is
// that of any Contiguous consumer: an operator says where each key's history begins.
package main

import (
	"context"
	"embed"
	"log"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed *.sql
var migrations embed.FS

type booked struct{ Cents int64 }

func main() {
	r := handlers.New("ledger", handlers.Contiguous, event.JSON{Sequence: "payload.number"})
	r.Migrations("ledger", migrations)
	handlers.On(r, "account.booked", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[booked]) error {
		tx.Queue(`insert into entries values ($1, $2, $3)`, e.Key, e.Sequence, e.Payload.Cents)
		return nil
	})
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
