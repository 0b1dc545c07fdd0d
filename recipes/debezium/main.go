// Command debezium consumes what Debezium's outbox event router writes with its defaults.
package main

import (
	"context"
	"embed"
	"log"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/debezium"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed *.sql
var migrations embed.FS

type changed struct{ Status string }

func main() {
	// The router sends no type by default. Without DefaultType it would be the topic's
	// name, which differs between environments.
	decoder, err := debezium.New(event.JSON{DefaultType: "order.changed"})
	if err != nil {
		log.Fatal(err)
	}
	r := handlers.New("order-log", handlers.Arrival, decoder)
	r.DefaultTopics("outbox.event.order")
	r.Migrations("order-log", migrations)
	handlers.On(r, "order.changed", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[changed]) error {
		tx.Queue(`insert into order_log values ($1, $2)`, e.Key, e.Payload.Status)
		return nil
	})
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
