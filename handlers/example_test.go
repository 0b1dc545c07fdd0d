package handlers_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/handlers"
)

// A plain SQL handler can read, and sees what every earlier event wrote.
func ExampleOn() {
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
}

// Queued statements travel together with those of other events.
func ExampleTx_Queue() {
	r := handlers.New("audit", handlers.Independent, handlers.JSON{})
	handlers.On(r, "user.signed_in", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[struct{}]) error {
		tx.Queue(`insert into sign_ins values ($1, $2)`, e.Key, e.OccurredAt)
		return nil
	})
}

// A fold needs no SQL. However many events a batch has for a page, its row is read once and written once.
func ExampleFold() {
	type Page struct{ Views int64 }

	r := handlers.New("views", handlers.Arrival, handlers.JSON{Key: "payload.path"})
	pages := handlers.NewTable[Page](r, "pages", "path")
	handlers.Fold(pages, "page.viewed", 1, func(row *handlers.Row[Page], _ handlers.Event[struct{}]) error {
		row.Set(Page{Views: row.Get().Views + 1})
		return nil
	})
}

func ExampleUpcast() {
	type PaidV1 struct{ Dollars int64 }
	type Paid struct{ Cents int64 }

	r := handlers.New("billing", handlers.Arrival, handlers.JSON{})
	handlers.Upcast(r, "order.paid", 1, func(old PaidV1) (Paid, error) { return Paid{Cents: 100 * old.Dollars}, nil })
	handlers.On(r, "order.paid", 2, func(_ context.Context, tx *handlers.Tx, e handlers.Event[Paid]) error {
		tx.Queue(`insert into payments values ($1, $2)`, e.Key, e.Payload.Cents)
		return nil
	})
}

func ExampleOrder() {
	fmt.Println(handlers.Contiguous.FromZero())
	fmt.Println(handlers.Chained.SharedSequence())
	fmt.Println(handlers.Arrival.PerProducer())
	// Output:
	// contiguous (scope key, producers owner, from 0)
	// chained (scope key, producers shared, from 1)
	// arrival (scope producer, producers owner, from 1)
}
