// Command upcast handles three versions of an event with one handler.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"math"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed *.sql
var migrations embed.FS

type (
	paidV1 struct{ Euros int64 }
	paidV2 struct{ Cents int64 }
	paid   struct {
		Cents    int64
		Currency string
	}
)

func main() {
	r := handlers.New("billing", handlers.Arrival, event.JSON{})
	r.Migrations("billing", migrations)
	handlers.Upcast(r, "order.paid", 1, func(old paidV1) (paidV2, error) {
		if old.Euros < 0 || old.Euros > math.MaxInt64/100 {
			return paidV2{}, fmt.Errorf("%d euros is out of range", old.Euros)
		}
		return paidV2{Cents: old.Euros * 100}, nil
	})
	handlers.Upcast(r, "order.paid", 2, func(old paidV2) (paid, error) {
		return paid{Cents: old.Cents, Currency: "EUR"}, nil
	})
	handlers.On(r, "order.paid", 3, func(_ context.Context, tx *handlers.Tx, e handlers.Event[paid]) error {
		tx.Queue(`insert into payments values ($1, $2, $3)`, e.Key, e.Payload.Cents, e.Payload.Currency)
		return nil
	})
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
