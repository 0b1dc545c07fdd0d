package event

import (
	"strconv"

	"github.com/holdfast/holdfast/internal/canon"
)

// value is what was found at a location. The zero value is an absent one.
type value struct {
	raw    []byte
	isJSON bool // else plain text, as in a header
}

func (v value) absent() bool { return len(v.raw) == 0 }

// memberValue counts null and the empty string as absent: serializers write
// them for fields that were never set.
func memberValue(raw []byte) value {
	if string(raw) == "null" || string(raw) == `""` {
		return value{}
	}
	return value{raw, true}
}

// appendText appends a string's text or a number's one spelling, so that 17,
// 17.0 and "17" read alike. ok is false for any other JSON value.
func (v value) appendText(dst []byte) (_ []byte, ok bool) {
	switch {
	case !v.isJSON:
		return append(dst, v.raw...), true
	case v.raw[0] == '"':
		return canon.AppendText(dst, v.raw), true
	}
	return canon.AppendNumber(dst, v.raw, defaultMaxNameBytes)
}

// integer reads a whole number of 64 bits, written as a number or as text.
func (v value) integer() (int64, bool) {
	if v.isJSON && v.raw[0] == '"' {
		var buf [32]byte
		return parseInteger(canon.AppendText(buf[:0], v.raw))
	}
	return parseInteger(v.raw)
}

// parseInteger also takes text that was padded with zeros to sort well.
func parseInteger(text []byte) (int64, bool) {
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return n, true
	}
	return canon.Int(text)
}

// String describes v for an error.
func (v value) String() string {
	switch {
	case !v.isJSON:
		return quote(string(v.raw))
	case v.raw[0] == '"':
		return quote(string(canon.AppendText(nil, v.raw)))
	case v.raw[0] == '{':
		return "an object"
	case v.raw[0] == '[':
		return "an array"
	}
	const maxRunes = 40
	text, rest := shorten(string(v.raw), maxRunes)
	return text + rest
}
