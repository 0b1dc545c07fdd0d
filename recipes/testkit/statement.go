// Package testkit is a consumer whose tests need PostgreSQL, but no Kafka.
package testkit

import (
	"context"
	"embed"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed *.sql
var migrations embed.FS

var fields = event.JSON{Key: "payload.account", Sequence: "payload.number"}

type booked struct{ Cents int64 }

// Consumer keeps a statement, with the balance after each booking. Pass it to consumer.Main.
func Consumer() *handlers.Registry {
	r := handlers.New("statement", handlers.Contiguous, fields)
	r.Migrations("statement", migrations)
	handlers.On(r, "account.booked", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[booked]) error {
		tx.Queue(`
			insert into statement
			values ($1, $2, $3 + coalesce((select balance from statement where account = $1 order by number desc limit 1), 0))`,
			e.Key, e.Sequence, e.Payload.Cents)
		return nil
	})
	return r
}
