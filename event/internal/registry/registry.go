// Package registry is what the decoders for Schema Registry share: its wire format,
// the fetching of schemas, and telling an outage from a bad record.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/adapt"
	"github.com/holdfast/holdfast/internal/canon"
)

const (
	nameHeader = "holdfast-schema-name"
	// SchemaName is the location of the full name of the value's type.
	SchemaName = "header:" + nameHeader

	keyHeader, valueHeader = "__key_schema_id", "__value_schema_id"

	kafkaKey = "kafka:key"
)

// Format is one language of schemas.
type Format struct {
	Type sr.SchemaType
	// Compile gets a schema's imports with each after those that it needs.
	Compile func(ctx context.Context, schema string, imports []Import) (Reader, error)
}

// Import is a schema that another refers to by Name.
type Import struct{ Name, Schema string }

// Reader writes the bytes after a schema id as JSON, with the same text for the same
// value, and returns the name of their type. It is called concurrently.
type Reader func(data []byte, out *Output) (name string, err error)

// New returns a decoder that finds the locations in the JSON that a format gives.
func New(client *sr.Client, format Format, at event.JSON) (event.Decoder, error) {
	if client == nil {
		return nil, errors.New("the decoder needs a Schema Registry client")
	}
	servers, err := split(client)
	if err != nil {
		return nil, err
	}
	d := &decoder{
		schemas:    schemas{servers: servers, format: format, turn: make(chan struct{}, 1)},
		usesKey:    at.Where("key") == kafkaKey || slices.Contains([]string{at.ID, at.Type, at.Version, at.Time, at.Sequence, at.Previous, at.Producer}, kafkaKey),
		tombstones: at.TombstoneType != "",
		keyed:      at.Where("key") != "",
	}
	return adapt.New(at, d.decode)
}

type decoder struct {
	schemas                    schemas
	usesKey, tombstones, keyed bool
}

func (d *decoder) decode(ctx context.Context, asJSON event.Decoder, r *event.Record, s event.Settings) (event.Envelope, error) {
	if r.Value == nil && !d.tombstones {
		return event.Envelope{}, event.ErrTombstone
	}
	rewritten := *r
	var keyErr, valueErr error
	if d.usesKey || r.Value == nil && d.keyed {
		if rewritten.Key, keyErr = d.key(ctx, r, s); errors.Is(keyErr, event.ErrUnavailable) {
			return event.Envelope{}, keyErr
		}
	}
	if r.Value != nil {
		var name string
		if name, rewritten.Value, valueErr = d.read(ctx, "value", framed(r, valueHeader, r.Value), s); valueErr != nil {
			rewritten.Value = []byte("{}") // a parked record should still show what its headers say
		}
		rewritten.Headers = append(slices.Clip(r.Headers), event.Header{Key: nameHeader, Value: []byte(name)})
	}
	e, err := asJSON.Decode(ctx, &rewritten, s)
	return e, cmp.Or(valueErr, keyErr, err)
}

// key gives a key as text, whether or not it was written with a schema.
func (d *decoder) key(ctx context.Context, r *event.Record, s event.Settings) ([]byte, error) {
	key := framed(r, keyHeader, r.Key)
	if len(key) == 0 || key[0] > 1 { // no magic byte
		return r.Key, nil
	}
	if bytes.HasPrefix(key, make([]byte, 5)) { // schema ids start at 1
		return nil, errors.New(`the record's key is neither text nor written with a schema: read the key from the value, or set Key to "-"`)
	}
	_, value, err := d.read(ctx, "key", key, s)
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

func (d *decoder) read(ctx context.Context, part string, data []byte, s event.Settings) (name string, value []byte, err error) {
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
	out := Output{Limit: cmp.Or(max(s.MaxRecordBytes, 0), canon.DefaultMaxBytes)}
	switch name, err = read(data, &out); {
	case errors.Is(err, ErrOverflow):
		return "", nil, fmt.Errorf("%w: its %s decodes to over %d bytes (HOLDFAST_MAX_RECORD_BYTES)", event.ErrTooLarge, part, out.Limit)
	case err != nil:
		return "", nil, fmt.Errorf("the record's %s does not fit schema %s: %w", part, id, err)
	}
	return name, bytes.TrimSpace(out.Text), nil
}
