// Package debezium decodes the JSON records of Debezium's outbox event router. An
// event reads alike with or without Kafka Connect's schema wrapper, and whether its
// payload was expanded or left as a string of JSON.
package debezium

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/adapt"
	"github.com/holdfast/holdfast/internal/canon"
)

const idHeader, typeHeader = "id", "type"

// New returns a decoder for the outbox event router. Locations name the payload
// column as "payload", and a column placed in the envelope by its alias.
//
// By default the id is the header id, and the key is the Kafka key. The type is the
// header type or eventType. The router sends neither unless told to; the type is
// then at.DefaultType, or else the topic's name.
//
// A value that is an object with a member named payload is taken for the router's envelope.
// If your payloads have such a member and you place nothing in the envelope, set at.Payload to ".".
//
// A null value with an id is an event with a null payload, unless at.TombstoneType is set.
func New(at event.JSON) (event.Decoder, error) {
	d := decoder{
		bare:        at.Payload == ".",
		topicAsType: at.DefaultType == "",
		tombstones:  at.TombstoneType != "",
	}
	at.ID = cmp.Or(at.ID, "header:"+idHeader)
	at.Type = cmp.Or(at.Type, "header:"+typeHeader)
	if d.bare {
		at.Payload = "payload"
	}
	return adapt.New(at, d.decode)
}

type decoder struct{ bare, topicAsType, tombstones bool }

func (d decoder) decode(ctx context.Context, asJSON event.Decoder, r *event.Record, s event.Settings) (event.Envelope, error) {
	rewritten := *r
	rewritten.Key, rewritten.Headers = plainText(r.Key), d.headers(r)
	var valueErr error
	if _, hasID := r.Header(idHeader); r.Value != nil || hasID && !d.tombstones {
		if rewritten.Value, valueErr = d.envelope(r.Value); valueErr != nil {
			rewritten.Value = []byte("{}") // a parked record should still show its id and key
		}
	}
	e, err := asJSON.Decode(ctx, &rewritten, s)
	return e, cmp.Or(valueErr, err)
}

// headers unwraps each header, after a first one that stands in for a missing type.
func (d decoder) headers(r *event.Record) []event.Header {
	fallback, _ := r.Header("eventType")
	if len(fallback) == 0 && d.topicAsType {
		fallback = []byte(r.Topic)
	}
	headers := append([]event.Header{{Key: typeHeader, Value: fallback}}, r.Headers...)
	for i := range headers {
		headers[i].Value = plainText(headers[i].Value)
	}
	return headers
}

// envelope brings a value to one form: an object with the expanded payload as a member.
func (d decoder) envelope(value []byte) ([]byte, error) {
	switch {
	case value == nil:
		value = []byte("null")
	case len(value) == 0: // StringConverter's empty column
		value = []byte(`""`)
	}
	value = unwrap(canon.StripPrefixes(value))
	// The router's envelope is never a string, so a string is the column, whatever members it has.
	bare := d.bare || jsontext.Value(value).Kind() == '"'
	value = expand(value)
	if err := adapt.Check(value); err != nil {
		return nil, fmt.Errorf("the record's value is not usable JSON: %w", err)
	}
	members, _ := adapt.ParseObject(value) // a payload need not be an object
	if payload, ok := members["payload"]; ok && !bare {
		members["payload"] = expand(payload)
		return members.JSON()
	}
	return adapt.Object{"payload": value}.JSON()
}
