package event

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

// null is the payload of an event that has none.
var null = []byte("null")[:4:4]

// Read decodes a record, checks its envelope and fingerprints its content.
// It is safe for concurrent use, and doesn't change the record.
//
// Without an error, the envelope has an id, a type, a version that fits 32 bits,
// a time and a payload of valid JSON. It may lack a key or a sequence: whether
// that matters is up to the ordering contract.
//
// An error is one short sentence of valid text. The envelope then has the fields
// that were usable, and the fingerprint is zero unless the error is [ErrPlace].
// Either way the envelope's strings are UTF-8 without NUL, within their limits.
func Read(ctx context.Context, d Decoder, r *Record, s Settings) (Envelope, Fingerprint, error) {
	s = s.withDefaults()
	w := newWorkspace()
	defer w.release()

	var e Envelope
	err := w.decode(ctx, d, r, s, &e)
	if e.OccurredAt.IsZero() {
		e.OccurredAt = r.Timestamp
	}
	err = graver(err, checkIdentity(&e, s))
	var f Fingerprint
	if !fatal(err) {
		f = w.fingerprint(&e)
		err = graver(err, checkPlace(&e, s))
	}
	if err != nil {
		dropUnusable(&e, s)
	}
	return e, f, err
}

// fatal tells an error that leaves no event from none, and from [ErrPlace].
func fatal(err error) bool { return err != nil && !errors.Is(err, ErrPlace) }

// graver picks the first fatal error, or else the first.
func graver(first, second error) error {
	if first == nil || (!fatal(first) && fatal(second)) {
		return second
	}
	return first
}

// decode fills e and, unless its error is fatal, w.content.
func (w *workspace) decode(ctx context.Context, d Decoder, r *Record, s Settings, e *Envelope) error {
	if n := r.size(); n > s.MaxRecordBytes {
		return tooLarge("the record has %d bytes, past the limit of %d (HOLDFAST_MAX_RECORD_BYTES)", n, s.MaxRecordBytes)
	}
	if c, ok := d.(*compiled); ok {
		return c.decode(w, r, s, e)
	}

	var err error
	*e, err = runDecoder(ctx, d, r, s)
	earlier := e.scanned
	e.scanned = nil
	if fatal(err) {
		return err
	}
	if e.Version == 0 && (earlier == nil || earlier.version != 0) {
		e.Version = 1
	}
	if len(e.Payload) == 0 {
		e.Payload = null
	}
	if earlier != nil && bytes.Equal(earlier.payload, e.Payload) {
		w.content = append(w.content[:0], earlier.content...)
		return err
	}
	return graver(err, w.scan("payload", e.Payload, nil, s.MaxDepth))
}

// runDecoder calls a user's decoder, and classifies however that ends.
func runDecoder(ctx context.Context, d Decoder, r *Record, s Settings) (e Envelope, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the decoder panicked: %v", p)
		}
		switch {
		case errors.Is(err, ErrUnavailable):
			err = tidy(err)
		case err != nil && interrupted(ctx, err):
			err = mark(tidy(err), ErrUnavailable)
		case r.Value == nil && e.Type == "" && !deniesTombstone(err):
			// Most decoders never think of tombstones, and just fail on them.
			err = ErrTombstone
		case err != nil:
			err = tidy(err)
		}
	}()
	return d.Decode(ctx, r, s)
}

// deniesTombstone reports an error of a format that knows its record to be an event.
func deniesTombstone(err error) bool {
	_, ok := errors.AsType[interface {
		error
		NoTombstone()
	}](err)
	return ok
}

// interrupted reports a shutdown or a timeout, which is not the record's fault.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
