package event

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// checkIdentity refuses an envelope that no consumer can use.
func checkIdentity(e *Envelope, s Settings) error {
	switch {
	case e.ID == "":
		return errors.New("the event has no id")
	case e.Type == "":
		return errors.New("the event has no type")
	case !fitsVersion(int64(e.Version)):
		return fmt.Errorf("the version %d does not fit 32 bits", e.Version)
	}
	return cmp.Or(
		checkName(fieldID, e.ID, s),
		checkName(fieldType, e.Type, s),
		checkName(fieldKey, e.Key, s),
	)
}

// checkPlace refuses an envelope that a consumer with an order can't use.
func checkPlace(e *Envelope, s Settings) error {
	if e.Sequence.Valid && e.Sequence.Value < 0 {
		return mark(fmt.Errorf("the sequence %d is negative", e.Sequence.Value), ErrPlace)
	}
	if err := checkName(fieldProducer, e.Producer, s); err != nil {
		return mark(err, ErrPlace)
	}
	return nil
}

// checkName refuses text that is too long, or that PostgreSQL can't store.
func checkName(f field, text string, s Settings) error {
	limit, setting := s.MaxNameBytes, " (HOLDFAST_MAX_NAME_BYTES)"
	if f == fieldType {
		limit, setting = maxTypeBytes, ""
	}
	switch {
	case len(text) > limit:
		return tooLarge("the %s %s has %d bytes, past the limit of %d%s", f, quote(text), len(text), limit, setting)
	case !utf8.ValidString(text):
		return fmt.Errorf("the %s %s has invalid UTF-8 or a lone surrogate", f, quote(text))
	case strings.IndexByte(text, 0) >= 0:
		return fmt.Errorf("the %s %s has a NUL character", f, quote(text))
	}
	return nil
}

func fitsVersion(n int64) bool { return n == int64(int32(n)) }

// dropUnusable leaves only what can be stored beside a refused record.
func dropUnusable(e *Envelope, s Settings) {
	usable := func(f field, text string) string {
		if checkName(f, text, s) != nil {
			return ""
		}
		// It may share its memory with an oversized neighbour.
		return strings.Clone(text)
	}
	e.ID, e.Type = usable(fieldID, e.ID), usable(fieldType, e.Type)
	e.Key, e.Producer = usable(fieldKey, e.Key), usable(fieldProducer, e.Producer)
	if !fitsVersion(int64(e.Version)) {
		e.Version = 0
	}
	if e.Sequence.Value < 0 {
		e.Sequence = Number{}
	}
}
