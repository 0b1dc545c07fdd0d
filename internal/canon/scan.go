// Package canon reads a JSON text once, and in that pass validates it, picks
// out chosen members and builds a canonical form: bytes that two texts share
// exactly when they have the same value.
//
// The form is part of the stored fingerprint, so it must never change.
// docs/envelope.md specifies it.
//
// jsontext's own canonical form rounds numbers, and refuses or merges lone
// surrogates. Building ours from its tokens is too slow for every event's path,
// so this package scans for itself, and the tests hold it to jsontext's grammar.
package canon

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// The marks of the canonical form. Containers keep JSON's brackets, and true,
// false and null their first letter.
const (
	markString = '"'
	markNumber = '#'
	markDigest = '@'
	markEnd    = 0xFF // ends a string or a number; UTF-8 never has this byte
)

// Null is the canonical form of null.
const Null = "n"

// ErrDepth reports a text that is nested deeper than a scan allows.
var ErrDepth = errors.New("it is nested too deeply")

// Scanner holds the buffers of a scan, for reuse. The zero value is ready.
// What its methods return is valid until the next Scan or Release.
type Scanner struct {
	src     []byte
	out     []byte   // the form so far
	members []member // of every open object, innermost last
	found   [][]byte // by slot
	subject []byte   // the form of the plan's subject; empty until it is seen
}

// Scan reads src, which must be one JSON value in UTF-8, with no member name
// twice in an object. Escapes of lone surrogates are allowed. plan may be nil.
func (s *Scanner) Scan(src []byte, plan *Plan, maxDepth int) error {
	s.src, s.out, s.members, s.subject = src, s.out[:0], s.members[:0], s.subject[:0]
	var root *node
	if plan != nil {
		root = &plan.root
		s.found = slices.Grow(s.found[:0], plan.slots)[:plan.slots]
		clear(s.found)
	}
	i, err := s.value(s.skipSpace(0), root, maxDepth)
	if err != nil {
		return err
	}
	if i = s.skipSpace(i); i < len(src) {
		return s.unexpected(i)
	}
	if !utf8.Valid(src) {
		return errors.New("it is not valid UTF-8")
	}
	return nil
}

// Found returns the JSON text of a lifted member, or nil. After a failed scan
// it still has the members that came before the fault.
func (s *Scanner) Found(slot Slot) []byte { return s.found[slot] }

// Form returns the canonical form of the plan's subject, or of the whole
// document if it had none.
func (s *Scanner) Form() []byte {
	if len(s.subject) > 0 {
		return s.subject
	}
	return s.out
}

// Release forgets the scanned text, and drops buffers that an unusually large
// one has grown, so that an idle Scanner holds little memory.
func (s *Scanner) Release() {
	const maxBytes, maxMembers = 1 << 20, 1 << 14
	if cap(s.out) > maxBytes || cap(s.members) > maxMembers {
		*s = Scanner{}
	}
	s.src = nil
	clear(s.found)
}

// value scans the value at i and returns where it ends, as the methods for each
// kind do. at is its place in the plan, if any; depth is the nesting left.
func (s *Scanner) value(i int, at *node, depth int) (int, error) {
	switch s.peek(i) {
	case '"':
		return s.string(i)
	case '{':
		return s.object(i, at, depth)
	case '[':
		return s.array(i, depth)
	case 't':
		return s.literal(i, "true")
	case 'f':
		return s.literal(i, "false")
	case 'n':
		return s.literal(i, "null")
	default:
		return s.number(i)
	}
}

func (s *Scanner) array(i, depth int) (int, error) {
	if depth <= 0 {
		return 0, ErrDepth
	}
	s.out = append(s.out, '[')
	i = s.skipSpace(i + 1)
	for more := s.peek(i) != ']'; more; {
		end, err := s.value(i, nil, depth-1)
		if err != nil {
			return 0, err
		}
		i, more = s.skipComma(end)
	}
	if s.peek(i) != ']' {
		return 0, s.unexpected(i)
	}
	s.out = append(s.out, ']')
	return i + 1, nil
}

func (s *Scanner) literal(i int, word string) (int, error) {
	for j := range len(word) {
		if s.peek(i+j) != word[j] {
			return 0, s.unexpected(i + j)
		}
	}
	s.out = append(s.out, word[0])
	return i + len(word), nil
}

// peek returns the byte at i, or past the end 0, which no token starts with.
func (s *Scanner) peek(i int) byte {
	if uint(i) < uint(len(s.src)) {
		return s.src[i]
	}
	return 0
}

func (s *Scanner) skipSpace(i int) int {
	for ; i < len(s.src); i++ {
		if c := s.src[i]; c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r') {
			break
		}
	}
	return i
}

// skipComma moves to the next token, past a comma if it finds one.
func (s *Scanner) skipComma(i int) (next int, found bool) {
	if i = s.skipSpace(i); s.peek(i) != ',' {
		return i, false
	}
	return s.skipSpace(i + 1), true
}

func (s *Scanner) unexpected(i int) error {
	if i >= len(s.src) {
		return errors.New("it ends too early")
	}
	return fmt.Errorf("it has an unexpected %.12q at byte %d", s.src[i:], i)
}
