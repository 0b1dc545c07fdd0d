// Package adapt builds decoders that rewrite a record as JSON and leave the rest
// to event.JSON, so that every format has the same locations and fingerprints.
package adapt

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/event"
)

// Decode reads a record of some format, with the help of a compiled event.JSON.
type Decode func(ctx context.Context, asJSON event.Decoder, r *event.Record, s event.Settings) (event.Envelope, error)

// New compiles the locations, and returns a decoder that calls decode.
func New(at event.JSON, decode Decode) (event.Decoder, error) {
	asJSON, err := at.Compile()
	if err != nil {
		return nil, err
	}
	return &decoder{at, asJSON, decode}, nil
}

type decoder struct {
	at     event.JSON
	asJSON event.Decoder
	decode Decode
}

func (d *decoder) Decode(ctx context.Context, r *event.Record, s event.Settings) (event.Envelope, error) {
	e, err := d.decode(ctx, d.asJSON, r, s)
	if err != nil && r.Value == nil && !errors.Is(err, event.ErrTombstone) {
		err = faultyEvent{err}
	}
	return e, err
}

// faultyEvent keeps event.Read from passing over an event with a null value that it should park.
type faultyEvent struct{ error }

func (faultyEvent) NoTombstone()    {}
func (f faultyEvent) Unwrap() error { return f.error }

// Where lets a consumer check at its start that its order can be read.
func (d *decoder) Where(field string) string { return d.at.Where(field) }
