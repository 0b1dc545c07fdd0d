// Package registry is what the decoders for Schema Registry share: its wire format,
// the fetching of schemas, and telling an outage from a bad record.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/adapt"
)

const (
	nameHeader = "holdfast-schema-name"
	// SchemaName is the location of the full name of the value's type.
	SchemaName = "header:" + nameHeader

	keyHeader, valueHeader = "__key_schema_id", "__value_schema_id"
)

// Format is one language of schemas.
type Format struct {
	Type sr.SchemaType
	// Compile gets a schema's imports with each after those that it needs.
	Compile func(ctx context.Context, schema string, imports []Import) (Reader, error)
}

// Import is a schema that another refers to by Name.
type Import struct{ Name, Schema string }

// Reader turns the bytes after a schema id into the name of their type and their
// value as JSON, with the same text for the same value. It is called concurrently.
type Reader func(data []byte) (name string, value []byte, err error)

// New returns a decoder that finds the locations in the JSON that a format gives.
func New(client *sr.Client, format Format, at event.JSON) (event.Decoder, error) {
	if client == nil {
		return nil, errors.New("the decoder needs a Schema Registry client")
	}
	d := &decoder{
		schemas:    schemas{client: client, format: format, turn: make(chan struct{}, 1)},
		usesKey:    at.Where("key") == "kafka:key",
		tombstones: at.TombstoneType != "",
	}
	return adapt.New(at, d.decode)
}

type decoder struct {
	schemas             schemas
	usesKey, tombstones bool
}

func (d *decoder) decode(ctx context.Context, asJSON event.Decoder, r *event.Record, s event.Settings) (event.Envelope, error) {
	if r.Value == nil && !d.tombstones {
		return event.Envelope{}, event.ErrTombstone
	}
	rewritten := *r
	var keyErr, valueErr error
	if d.usesKey || r.Value == nil {
		if rewritten.Key, keyErr = d.key(ctx, r); errors.Is(keyErr, event.ErrUnavailable) {
			return event.Envelope{}, keyErr
		}
	}
	if r.Value != nil {
		var name string
		if name, rewritten.Value, valueErr = d.read(ctx, "value", framed(r, valueHeader, r.Value)); valueErr != nil {
			rewritten.Value = []byte("{}") // a parked record should still show what its headers say
		}
		rewritten.Headers = append(slices.Clip(r.Headers), event.Header{Key: nameHeader, Value: []byte(name)})
	}
	e, err := asJSON.Decode(ctx, &rewritten, s)
	return e, cmp.Or(valueErr, keyErr, err)
}

// key gives a key as text, whether or not it was written with a schema.
func (d *decoder) key(ctx context.Context, r *event.Record) ([]byte, error) {
	key := framed(r, keyHeader, r.Key)
	if len(key) == 0 || key[0] > 1 { // no magic byte
		return r.Key, nil
	}
	_, value, err := d.read(ctx, "key", key)
	if text, ok := adapt.Unquote(value); ok {
		return []byte(text), nil
	}
	return value, err
}

// framed puts a schema id that came in a header where the older format has it: in front.
func framed(r *event.Record, header string, data []byte) []byte {
	if id, ok := r.Header(header); ok {
		return slices.Concat(id, data)
	}
	return data
}

func (d *decoder) read(ctx context.Context, part string, data []byte) (name string, value []byte, err error) {
	var id schemaID
	id.number, id.guid, data, err = new(sr.ConfluentHeader).DecodeIDOrGUID(data)
	// A registry answers an id past 31 bits with a plain 404, which would pass for an outage.
	if err != nil || id.number < 0 || id.number > math.MaxInt32 {
		return "", nil, fmt.Errorf("the record's %s does not start with a Schema Registry id", part)
	}
	read, err := d.schemas.reader(ctx, id)
	if err != nil {
		return "", nil, err
	}
	if name, value, err = read(data); err != nil {
		return "", nil, fmt.Errorf("the record's %s does not fit schema %s: %w", part, id, err)
	}
	return name, value, nil
}
