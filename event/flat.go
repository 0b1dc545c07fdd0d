package event

import (
	"bytes"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

// Most payloads are a few plain members, most of which the handler's struct has no
// field for, and the JSON library spends longer on those than Read does on the whole
// record. So the plainest payloads are stored here. At anything else this gives up, and
// the library decides; FuzzFlat holds the two to the same result.

// flatField is a string, a signed integer or a bool, or a pointer to one.
type flatField struct {
	name  []byte
	index int
}

var (
	flatTypes sync.Map // reflect.Type to []flatField; nil if the type is not flat
	flatTag   = regexp.MustCompile(`^\w*(,omitempty|,omitzero)*$`)
)

func flatFieldsOf(t reflect.Type) []flatField {
	fields, ok := flatTypes.Load(t)
	if !ok {
		fields = findFlatFields(t)
		flatTypes.Store(t, fields)
	}
	return fields.([]flatField)
}

func findFlatFields(t reflect.Type) (fields []flatField) {
	if t.Kind() != reflect.Struct || t.NumField() > 64 || unmarshalsItself(reflect.PointerTo(t)) {
		return nil
	}
	for f := range t.Fields() {
		tag, inner := f.Tag.Get("json"), f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		name, _, _ := strings.Cut(tag, ",")
		if name == "" {
			name = f.Name
		}
		predeclared := inner.PkgPath() == "" && (inner.Kind() == reflect.String || inner.Kind() == reflect.Bool || reflect.Zero(inner).CanInt())
		if !predeclared || !f.IsExported() || f.Anonymous || !flatTag.MatchString(tag) || !isASCII([]byte(name)) || matchFlat(fields, []byte(name)) >= 0 {
			return nil
		}
		fields = append(fields, flatField{[]byte(name), f.Index[0]})
	}
	return fields
}

func matchFlat(fields []flatField, name []byte) int {
	for i := range fields {
		if len(fields[i].name) == len(name) && bytes.EqualFold(fields[i].name, name) {
			return i
		}
	}
	return -1
}

func isASCII(text []byte) bool {
	var all byte
	for _, c := range text {
		all |= c
	}
	return all < utf8.RuneSelf
}

// unmarshalFlat stores valid JSON in a struct, and reports whether it could.
func unmarshalFlat(payload []byte, into reflect.Value) bool {
	fields := flatFieldsOf(into.Type())
	rest := skipSpace(payload)
	if fields == nil || len(rest) == 0 || rest[0] != '{' {
		return false
	}
	var seen uint64
	for {
		var name, value []byte
		if name, rest = cutPlain(skipSpace(rest[1:])); len(name) < 2 || name[0] != '"' || len(rest) == 0 || rest[0] != ':' || !isASCII(name) {
			return false
		}
		if value, rest = cutPlain(skipSpace(rest[1:])); len(value) == 0 || len(rest) == 0 {
			return false
		}
		if i := matchFlat(fields, name[1:len(name)-1]); i >= 0 {
			if seen&(1<<i) != 0 || !setFlat(into.Field(fields[i].index), value) {
				return false
			}
			seen |= 1 << i
		}
		if rest[0] != ',' {
			return rest[0] == '}'
		}
	}
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// cutPlain cuts off a string without escapes, a number or a literal. Anything else is an empty token.
func cutPlain(text []byte) (token, rest []byte) {
	end := 0
	if len(text) > 0 && text[0] == '"' {
		if end = bytes.IndexByte(text[1:], '"') + 2; end == 1 || bytes.IndexByte(text[:end], '\\') >= 0 {
			return nil, nil
		}
		return text[:end], skipSpace(text[end:])
	}
	for ; end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != '}'; end++ {
		if text[end] == '{' || text[end] == '[' {
			return nil, nil
		}
	}
	return text[:end], skipSpace(text[end:])
}

func setFlat(field reflect.Value, token []byte) bool {
	if string(token) == "null" {
		field.SetZero()
		return true
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	switch first := token[0]; field.Kind() {
	case reflect.String:
		if first != '"' || !utf8.Valid(token) {
			return false
		}
		field.SetString(string(token[1 : len(token)-1]))
		return true
	case reflect.Bool:
		field.SetBool(first == 't')
		return first == 't' || first == 'f'
	default:
		n, ok := value{token, true}.integer()
		field.SetInt(n)
		return ok && first != '"' && !field.OverflowInt(n)
	}
}
