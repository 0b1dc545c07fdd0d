// Command rebuild gives a projection a column that needs the whole history, while it serves
// readers. With the argument "both" it runs the rebuild beside the live consumer.
package main

import (
	"embed"
	"log"
	"os"
	"slices"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed migrations/*.sql
var migrations embed.FS

var fields = event.JSON{Sequence: "payload.number"}

type booked struct{ Cents int64 }

func live() *handlers.Registry {
	type balance struct{ Cents int64 }
	r := handlers.New("balances", handlers.Contiguous, fields)
	r.Migrations("balances", migrations)
	table := handlers.NewTable[balance](r, "balances_1", "account")
	handlers.Fold(table, "account.booked", 1, func(row *handlers.Row[balance], e handlers.Event[booked]) error {
		row.Set(balance{row.Get().Cents + e.Payload.Cents})
		return nil
	})
	return r
}

func rebuild() *handlers.Registry {
	type balance struct{ Cents, Bookings int64 }
	r := handlers.New("balances-2", handlers.Contiguous, fields)
	r.Rebuilds("balances")
	r.Migrations("balances", migrations)
	table := handlers.NewTable[balance](r, "balances_2", "account")
	handlers.Fold(table, "account.booked", 1, func(row *handlers.Row[balance], e handlers.Event[booked]) error {
		row.Set(balance{row.Get().Cents + e.Payload.Cents, row.Get().Bookings + 1})
		return nil
	})
	return r
}

func main() {
	consumers := []*handlers.Registry{live()}
	if slices.Contains(os.Args, "both") {
		consumers = append(consumers, rebuild())
	}
	if err := consumer.Main(consumers...); err != nil {
		log.Fatal(err)
	}
}
