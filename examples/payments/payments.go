// Package payments shows how to charge an order once, through a provider that no
// database transaction can roll back.
//
// One consumer stores the intent to charge, and sends it through the outbox. Another
// makes the call, only ever for an intent that has committed. It may call more than
// once, but always under the message's id, by which the provider tells a repeat.
//
//	consumer.Main(payments.Billing(), payments.Charging(provider))
package payments

import (
	"context"
	"embed"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/outbox"
)

//go:embed migrations/*.sql
var migrations embed.FS

// The topics.
const (
	OrderTopic   = "order.events"
	RequestTopic = "payment.requests"
)

// Order is the payload of order.placed and of payment.requested.
type Order struct {
	ID    string `json:"order_id"`
	Cents int64  `json:"cents"`
}

func declare(name, topic string) *handlers.Registry {
	r := handlers.New(name, handlers.Arrival, handlers.JSON{Key: "payload.order_id"})
	r.DefaultTopics(topic)
	r.Migrations("payments", migrations)
	return r
}

// Billing declares the consumer that decides to charge. It calls nobody, so a run
// that is rolled back costs no money.
func Billing() *handlers.Registry {
	r := declare("billing", OrderTopic)
	outbox.Use(r)
	handlers.On(r, "order.placed", 1, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[Order]) error {
		id, err := outbox.Publish(ctx, tx, outbox.Event{Topic: RequestTopic, Key: e.Key, Type: "payment.requested", Payload: e.Payload})
		if err != nil {
			return err
		}
		tx.Queue(`insert into payments (id, order_id, cents) values ($1, $2, $3)`, id, e.Key, e.Payload.Cents)
		return nil
	})
	return r
}

// Charging declares the consumer that calls the provider and stores its answer. If
// the answer is lost, or the transaction fails after it, the next run gets it again.
func Charging(provider Provider) *handlers.Registry {
	r := declare("charging", RequestTopic)
	handlers.On(r, "payment.requested", 1, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[Order]) error {
		state, err := provider.charge(ctx, e.ID, e.Payload)
		if err != nil {
			return err
		}
		tx.Queue(`update payments set state = $2 where id = $1`, e.ID, state)
		return nil
	})
	return r
}
