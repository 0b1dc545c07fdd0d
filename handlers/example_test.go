package handlers_test

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/handlers"
)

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
