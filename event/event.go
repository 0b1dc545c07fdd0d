// Package event turns Kafka records into envelopes, and says whether two of
// them have the same content.
//
// [Read] is the way in: it runs a [Decoder], applies the checks that every
// event must pass and computes its [Fingerprint]. [JSON] is the decoder for
// JSON records, with any member names.
package event

import (
	"context"
	"time"
)

// Header is one Kafka record header.
type Header struct {
	Key   string
	Value []byte
}

// Record is one delivery from Kafka. A nil Value is a tombstone.
type Record struct {
	Topic      string
	Partition  int32
	Offset     int64
	Key, Value []byte
	Headers    []Header
	Timestamp  time.Time
}

// Header returns the value of the last header with that name.
func (r *Record) Header(name string) ([]byte, bool) {
	for i := len(r.Headers) - 1; i >= 0; i-- {
		if r.Headers[i].Key == name {
			return r.Headers[i].Value, true
		}
	}
	return nil, false
}

func (r *Record) size() int {
	n := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		n += len(h.Key) + len(h.Value)
	}
	return n
}

// Number is a sequence number that may be absent.
type Number struct {
	Value int64
	Valid bool
}

// Envelope is what a record says about its event.
type Envelope struct {
	// ID names the occurrence: a redelivery reuses it, a new fact never does.
	ID string
	// Type and Version pick the handler. A decoder leaves Version 0 when the
	// record has none, and Read makes that 1.
	Type    string
	Version int
	// OccurredAt is the producer's clock, with the producer's UTC offset. A
	// decoder leaves it zero when the record has none, and Read then takes the
	// Kafka timestamp. It never decides order.
	OccurredAt time.Time
	// Key and Producer are empty when the record has none.
	Key, Producer string
	// Sequence is the event's number, and Previous its predecessor's.
	Sequence, Previous Number
	// Payload is the business data, as one JSON value; empty stands for null.
	// It may share memory with the record, so it must not be changed.
	Payload []byte

	// scanned lets Read skip a second pass when a decoder wraps [JSON].
	scanned *scanned
}

// Decoder finds the event in a record.
//
// Decode is called concurrently, and again for a record that was stored, so it
// must give the same answer for the same record, and must not change or keep it. With
// an error it should still return the fields that it found. [ErrTooLarge],
// [ErrTombstone], [ErrUnavailable] and [ErrPlace] have their own meanings; any
// other error means that the record is malformed.
type Decoder interface {
	Decode(ctx context.Context, r *Record, s Settings) (Envelope, error)
}

// DecoderFunc makes a function a [Decoder].
type DecoderFunc func(ctx context.Context, r *Record, s Settings) (Envelope, error)

// Decode calls f.
func (f DecoderFunc) Decode(ctx context.Context, r *Record, s Settings) (Envelope, error) {
	return f(ctx, r, s)
}
