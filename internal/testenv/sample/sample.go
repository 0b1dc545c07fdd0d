// Package sample writes single events for the two projectors, good and bad, as a producer would.
// It shares no code with the decoders that read them.
package sample

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Event is a record in the default envelope. Its methods return changed copies.
type Event struct {
	Key        string `json:"-"` // the Kafka key
	ID         string `json:"event_id"`
	Type       string `json:"event_type"`
	Version    int    `json:"schema_version"`
	OccurredAt string `json:"occurred_at"`
	// Payload is untyped so that it can also hold what a handler must refuse.
	Payload map[string]any `json:"payload"`
}

// newEvent makes an event of producer P whose id is its key and number, such as "A1".
func newEvent(eventType, aggregate, key string, sequence int) Event {
	return Event{
		Key:        key,
		ID:         fmt.Sprint(key, sequence),
		Type:       eventType,
		Version:    1,
		OccurredAt: "2027-01-02T09:00:00+09:00",
		Payload:    map[string]any{"producer_id": "P", aggregate + "_id": key, aggregate + "_sequence": sequence},
	}
}

// Approved approves revision 10 × sequence of a document.
func Approved(document string, sequence int) Event {
	e := newEvent("document.approved", "document", document, sequence)
	return e.With("approved_revision", 10*sequence).With("approval_ref", "AP-"+e.ID)
}

// Created creates a stock of the product "bolt".
func Created(stock string, sequence int) Event {
	return newEvent("stock.created", "stock", stock, sequence).With("product_id", "bolt")
}

// Increased adds to a stock.
func Increased(stock string, sequence int, count int64) Event {
	return newEvent("stock.increased", "stock", stock, sequence).With("count", count)
}

// Decreased takes from a stock.
func Decreased(stock string, sequence int, count int64) Event {
	return Increased(stock, sequence, count).WithType("stock.decreased")
}

// Deleted removes a stock.
func Deleted(stock string, sequence int) Event {
	return newEvent("stock.deleted", "stock", stock, sequence)
}

// With sets a member of the payload.
func (e Event) With(name string, value any) Event {
	e.Payload = maps.Clone(e.Payload)
	e.Payload[name] = value
	return e
}

// Without removes a member of the payload.
func (e Event) Without(name string) Event {
	e.Payload = maps.Clone(e.Payload)
	delete(e.Payload, name)
	return e
}

// WithID sets the event id.
func (e Event) WithID(id string) Event {
	e.ID = id
	return e
}

// WithType sets the event type.
func (e Event) WithType(eventType string) Event {
	e.Type = eventType
	return e
}

// WithVersion sets the schema version.
func (e Event) WithVersion(version int) Event {
	e.Version = version
	return e
}

// From gives the event to another producer, whose name then begins its id.
func (e Event) From(producer string) Event {
	return e.With("producer_id", producer).WithID(producer + "-" + e.ID)
}

// JSON returns the record's value. It panics if the payload has no JSON form.
func (e Event) JSON() []byte {
	value, err := json.Marshal(e)
	if err != nil {
		panic(err)
	}
	return value
}

// Records addresses events to a topic.
func Records(topic string, events ...Event) []*kgo.Record {
	records := make([]*kgo.Record, len(events))
	for i, e := range events {
		records[i] = &kgo.Record{Topic: topic, Key: []byte(e.Key), Value: e.JSON()}
	}
	return records
}
