// Command ownnames consumes flat JSON messages that have their own names for things.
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

// Unless sentAt is named here it is content, and a resend with a new time is a conflict.
var fields = event.JSON{ID: "msgId", Type: "header:kind", Key: "order.no", Time: "sentAt"}

type paid struct {
	Cents int64 `json:"amountCents"`
}

func main() {
	r := handlers.New("billing", handlers.Arrival, fields)
	r.Migrations("billing", migrations)
	r.Ignore("Cart*")
	handlers.On(r, "OrderPaid", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[paid]) error {
		tx.Queue(`insert into payments values ($1, $2, $3)`, e.Key, e.Payload.Cents, e.OccurredAt)
		return nil
	})
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
