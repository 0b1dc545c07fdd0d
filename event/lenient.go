package event

import (
	"bytes"
	"encoding"
	stdjson "encoding/json"
	"errors"
	"io"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast/holdfast/internal/canon"
)

var lenientOptions = json.JoinOptions(
	plainOptions,
	jsontext.AllowInvalidUTF8(true), // coerce refuses the lone surrogates that are used
	json.WithUnmarshalers(json.UnmarshalFromFunc(coerce)),
)

// unmarshalLeniently is the slower way, for what a plain Unmarshal refuses.
func unmarshalLeniently(payload []byte, into any) error {
	payload, err := respell(payload)
	if err != nil {
		return err
	}
	return json.Unmarshal(payload, into, lenientOptions)
}

// respell gives every number its one spelling, so that 3.0 fits an integer even
// inside a type that unmarshals itself.
func respell(payload []byte) ([]byte, error) {
	const maxZeros = 40 // a 128-bit integer stays plain
	dec := jsontext.NewDecoder(bytes.NewBuffer(payload), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	out, copied := make([]byte, 0, len(payload)), 0
	for {
		kind := dec.PeekKind()
		if kind != '0' && kind != '"' {
			if _, err := dec.ReadToken(); errors.Is(err, io.EOF) {
				return append(out, payload[copied:]...), nil
			} else if err != nil {
				return nil, err
			}
			continue
		}
		raw, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(dec.InputOffset())
		out, copied = append(out, payload[copied:end-len(raw)]...), end
		switch {
		case kind == '0':
			out, _ = canon.AppendNumber(out, raw, max(maxZeros, len(raw)))
		case justReadName(dec) && hasLoneSurrogate(raw):
			// The library would read all such names as one, and find it twice.
			quoted := strconv.Quote(string(canon.AppendText(nil, raw)))
			out, _ = jsontext.AppendQuote(out, quoted[1:len(quoted)-1])
		default:
			out = append(out, raw...)
		}
	}
}

func justReadName(dec *jsontext.Decoder) bool {
	kind, tokens := dec.StackIndex(dec.StackDepth())
	return kind == '{' && tokens%2 == 1
}

func hasLoneSurrogate(quoted []byte) bool {
	return bytes.Contains(quoted, []byte(`\u`)) && !utf8.Valid(canon.AppendText(nil, quoted))
}

// coerce stores strings and numbers in one another's types. It is offered every
// value, and leaves the rest to the library with ErrUnsupported.
func coerce(dec *jsontext.Decoder, into any) error {
	kind, target := dec.PeekKind(), reflect.ValueOf(into).Elem()
	open := target.Kind() == reflect.Interface && target.NumMethod() == 0
	scalar := target.Kind() == reflect.String || target.CanInt() || target.CanUint() || target.CanFloat()
	if (kind != '0' && kind != '"') || (!open && !scalar) || unmarshalsItself(reflect.TypeOf(into)) {
		return errors.ErrUnsupported
	}
	raw, err := dec.ReadValue()
	if err != nil {
		return err
	}
	text := []byte(raw)
	if kind == '"' {
		text = canon.AppendText(nil, raw)
	}
	switch {
	case !utf8.Valid(text):
		return &json.SemanticError{GoType: target.Type(), JSONKind: kind, Err: errors.New("it has a lone surrogate")}
	case open && kind == '0':
		target.Set(reflect.ValueOf(stdjson.Number(text)))
	case open:
		target.Set(reflect.ValueOf(string(text)))
	case target.Kind() == reflect.String:
		target.SetString(string(text))
	case !setNumber(target, text):
		return &json.SemanticError{GoType: target.Type(), JSONKind: kind, JSONValue: raw.Clone()}
	}
	return nil
}

// setNumber reports whether text is a number that fits target.
func setNumber(target reflect.Value, text []byte) bool {
	const maxZeros = 20 // a 64-bit integer stays plain
	plain, isJSON := canon.AppendNumber(nil, text, maxZeros)
	if !isJSON {
		plain = text // an integer may still be padded with zeros, as a sequence may
	}
	bits := target.Type().Bits()
	switch {
	case target.CanInt():
		n, err := strconv.ParseInt(string(plain), 10, bits)
		target.SetInt(n)
		return err == nil
	case target.CanUint():
		n, err := strconv.ParseUint(string(plain), 10, bits)
		target.SetUint(n)
		return err == nil
	default:
		n, err := strconv.ParseFloat(string(plain), bits)
		target.SetFloat(n)
		return err == nil && isJSON
	}
}

func unmarshalsItself(pointer reflect.Type) bool {
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[json.UnmarshalerFrom]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}
