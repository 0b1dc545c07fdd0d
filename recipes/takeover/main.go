// Command takeover replaces another program's consumer, in its group and on its table.
package main

import (
	"context"
	"log"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

type booked struct{ Cents int64 }

// An event that ran twice would be added twice: nothing here checks the version.
const book = `
	insert into balances as b (account, cents, version) values ($1, $2, $3)
	on conflict (account) do update set cents = b.cents + excluded.cents, version = excluded.version`

func main() {
	// KAFKA_GROUP_PREFIX and this name together must be the old consumer's group.
	r := handlers.New("balances", handlers.Contiguous, event.JSON{Sequence: "payload.number"})
	handlers.On(r, "account.booked", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[booked]) error {
		tx.Queue(book, e.Key, e.Payload.Cents, e.Sequence)
		return nil
	})
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
