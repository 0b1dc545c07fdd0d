package handlers_test

import (
	"context"
	"errors"
	"log"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/handlers"
)

func accounts() *handlers.Registry {
	type Withdrawn struct{ Cents int64 }

	r := handlers.New("accounts", handlers.Contiguous, handlers.JSON{Key: "payload.account", Sequence: "payload.number"})
	handlers.On(r, "money.withdrawn", 1, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[Withdrawn]) error {
		var left int64
		err := tx.QueryRow(ctx, `update accounts set cents = cents - $2 where id = $1 returning cents`, e.Key, e.Payload.Cents).Scan(&left)
		if err == nil && left < 0 {
			return handlers.Permanent(errors.New("the account would be overdrawn")) // the update is undone
		}
		return err
	})
	return r
}

// A plain SQL handler can read, and sees what every earlier event wrote. If it returns an error,
// none of its writes remain.
func ExampleOn() {
	if err := consumer.Main(accounts()); err != nil {
		log.Fatal(err)
	}
}
