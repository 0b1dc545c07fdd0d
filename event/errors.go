package event

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// The causes that a caller of [Read] branches on, with [errors.Is]. An error
// that matches none of them means that the record is malformed.
var (
	// ErrTooLarge is a record that is past one of the limits in [Settings].
	ErrTooLarge = errors.New("the record is past a limit")
	// ErrTombstone is a record with a null value that its decoder has no event for.
	ErrTombstone = errors.New("the record is a tombstone")
	// ErrUnavailable is a decoder's passing trouble, such as a schema registry
	// that doesn't answer. It says nothing about the record: try again later.
	ErrUnavailable = errors.New("the decoder is unavailable")
	// ErrPlace is an event of which only the sequence, the previous number or
	// the producer is unusable. The rest of the envelope and the fingerprint
	// are complete, so a consumer that keeps no order can apply it. With a
	// producer that is too long, the error matches ErrTooLarge too.
	ErrPlace = errors.New("the event's place in its order is unusable")
)

// marked is a sentence that matches its causes without repeating their text.
type marked struct {
	sentence string
	causes   []error
}

func (m *marked) Error() string   { return m.sentence }
func (m *marked) Unwrap() []error { return m.causes }

func mark(err, cause error) error {
	return &marked{err.Error(), []error{cause, err}}
}

func tooLarge(format string, args ...any) error {
	return mark(fmt.Errorf(format, args...), ErrTooLarge)
}

// tidy makes an error of someone else's code one short line of valid text.
func tidy(err error) error {
	const maxRunes = 400
	text, rest := shorten(err.Error(), maxRunes)
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	return &marked{text + rest, []error{err}}
}

// quote makes text from a record safe to show.
func quote(text string) string {
	const maxRunes = 60
	text, rest := shorten(text, maxRunes)
	return strconv.Quote(text) + rest
}

func shorten(text string, maxRunes int) (kept, ellipsis string) {
	for i := range text {
		if maxRunes--; maxRunes < 0 {
			return text[:i], "…"
		}
	}
	return text, ""
}
