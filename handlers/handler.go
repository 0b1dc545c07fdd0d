package handlers

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/spec"
	"github.com/holdfast/holdfast/internal/sqltx"
)

// Event is an event with its decoded payload.
//
// If P has a method Validate() error, an event that fails it is parked as invalid.
// If P has a method IdempotencyKey() string, see Repeat.
type Event[P any] struct {
	ID   string
	Type string
	// Version is the payload's, after upcasting.
	Version  int
	Key      string
	Producer string
	// Sequence is 0 for an event without a number.
	Sequence int64
	// OccurredAt is the producer's clock, with the producer's UTC offset.
	OccurredAt time.Time
	// ReceivedAt is when this consumer got the delivery that counts.
	ReceivedAt time.Time
	// Attempt is 1 plus the failures that have been recorded.
	Attempt int
	// Repeat says that an applied event of this key had the same, non-empty
	// IdempotencyKey. Such keys are remembered for good.
	Repeat bool
	// Replayed says that this consumer rebuilds another, which has settled the event.
	// The outbox then drops the handler's messages. Leave out any other write that
	// is not to the new tables, such as a job for a queue.
	Replayed bool
	// Record is the Kafka record. It must not be changed or kept.
	Record  *event.Record
	Payload P
}

// Tx is the transaction that will record the event. It is a pgx.Tx, whose Commit
// and Rollback refuse, and it is valid until the handler returns.
//
// Other events share the transaction. So now() is the time at which it began, and
// SET LOCAL outlasts the handler.
type Tx struct {
	pgx.Tx
	link
}

type link = sqltx.Link

// Queue sends a statement together with those of other events, without waiting
// for its result. Every later statement sees its effect. If it fails, this event
// fails, as if the handler had returned the error.
func (tx *Tx) Queue(sql string, args ...any) { sqltx.RunOf(tx).Queue(sql, args...) }

// On registers an SQL handler for one version of an event type.
//
// If the handler returns an error, ignores a failed statement, panics or times out,
// none of its writes remain, and the event is retried with back-off.
func On[P any](r *Registry, eventType string, version int, handle func(context.Context, *Tx, Event[P]) error) {
	r.add(eventType, newHandler(version, func(ctx context.Context, scope *spec.Scope, e Event[P]) error {
		return handle(ctx, &Tx{scope.SQL.Tx(), scope.SQL.Link()}, e)
	}))
}

// Permanent marks an error that a retry won't cure: the event is parked at once.
// It returns nil for nil.
func Permanent(err error) error { return fault.Mark(fault.Permanent, err) }

// Unavailable marks an error that is not the event's fault, such as a service
// that is down. The consumer waits and reports not ready, and the event loses no
// attempt. It returns nil for nil.
func Unavailable(err error) error { return fault.Mark(fault.Trouble, err) }

type (
	validator  interface{ Validate() error }
	idempotent interface{ IdempotencyKey() string }
)

// as finds an optional method of a payload, whether P is a struct or a pointer.
func as[I, P any](payload *P) (I, bool) {
	if found, ok := any(payload).(I); ok {
		return found, true
	}
	found, ok := any(*payload).(I)
	return found, ok
}

// call is a typed handler with its payload.
type call[P any] struct {
	run     func(context.Context, *spec.Scope, Event[P]) error
	version int
	token   string
	payload P
}

func newHandler[P any](version int, run func(context.Context, *spec.Scope, Event[P]) error) *spec.Handler {
	_, validates := as[validator](new(P))
	_, tokens := as[idempotent](new(P))
	return &spec.Handler{Version: version, Tokens: tokens, Bind: func(envelope *event.Envelope) (spec.Call, error) {
		c := &call[P]{run: run, version: version}
		if err := envelope.UnmarshalPayload(&c.payload); err != nil {
			return nil, err
		}
		if validates {
			payload, _ := as[validator](&c.payload)
			if err := payload.Validate(); err != nil {
				return nil, err
			}
		}
		if tokens {
			payload, _ := as[idempotent](&c.payload)
			c.token = payload.IdempotencyKey()
		}
		return c, nil
	}}
}

func (c *call[P]) Token() string { return c.token }

func (c *call[P]) Run(ctx context.Context, scope *spec.Scope) error {
	e := scope.Envelope
	return c.run(ctx, scope, Event[P]{
		ID: e.ID, Type: e.Type, Version: c.version, Key: e.Key, Producer: e.Producer, Sequence: e.Sequence.Value,
		OccurredAt: e.OccurredAt, ReceivedAt: scope.ReceivedAt, Attempt: scope.Attempt, Repeat: scope.Repeat,
		Replayed: scope.Replayed, Record: scope.Record, Payload: c.payload,
	})
}
