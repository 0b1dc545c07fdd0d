package event

import (
	"context"
	"errors"
)

var (
	ErrTooLarge    = errors.New("the record is past a limit")
	ErrTombstone   = errors.New("the record is a tombstone")
	ErrUnavailable = errors.New("the decoder is unavailable")
	ErrPlace       = errors.New("the event's place in its order is unusable")
)

type Fingerprint [16]byte

func Read(ctx context.Context, d Decoder, r *Record, s Settings) (Envelope, Fingerprint, error) {
	return Envelope{}, Fingerprint{}, errors.ErrUnsupported
}

type JSON struct {
	ID, Type, Version, Time, Payload, Key, Sequence, Previous, Producer string
	DefaultType, TombstoneType                                          string
}

func (j JSON) Decode(ctx context.Context, r *Record, s Settings) (Envelope, error) {
	return Envelope{}, errors.ErrUnsupported
}
func (j JSON) Compile() (Decoder, error)            { return j, nil }
func (j JSON) Where(field string) string            { return "" }
func (e *Envelope) UnmarshalPayload(into any) error { return errors.ErrUnsupported }
