package event

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// plainOptions keep the habits of encoding/json that struct types rely on.
var plainOptions = json.JoinOptions(
	json.MatchCaseInsensitiveNames(true),
	jsonv1.MatchCaseSensitiveDelimiter(true),
	jsonv1.FormatByteArrayAsArray(true),
	jsonv1.FormatDurationAsNano(true),
)

// UnmarshalPayload stores the payload in the value that into points to, with the
// struct tags of encoding/json. Names match in any case, and members that into
// has no field for are passed over.
//
// Equal content gives equal results: 3, 3.0 and "3" all fit an integer, and a
// number fits a string. A number in an interface value becomes a Number of
// encoding/json, with every digit. A lone surrogate in a string that is used is
// an error, and so are two members that match one field.
//
// An error is one short sentence that names the member.
func (e *Envelope) UnmarshalPayload(into any) error {
	v := reflect.ValueOf(into)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return fmt.Errorf("a payload needs a non-nil pointer to be stored in, not %T", into)
	}
	payload := e.Payload
	if len(payload) == 0 {
		payload = null
	}
	if unmarshalFlat(payload, v.Elem()) {
		return nil
	}
	if !holdsInterface(reflect.TypeOf(into)) && json.Unmarshal(payload, into, plainOptions) == nil {
		return nil
	}
	if err := unmarshalLeniently(payload, into); err != nil {
		return tidy(explain(err))
	}
	return nil
}

var interfaceHolders sync.Map // reflect.Type to bool

// holdsInterface reports a type in which a plain Unmarshal might round a number
// to a float64 without failing.
func holdsInterface(t reflect.Type) bool {
	holds, ok := interfaceHolders.Load(t)
	if !ok {
		holds = reachesInterface(t, map[reflect.Type]bool{})
		interfaceHolders.Store(t, holds)
	}
	return holds.(bool)
}

func reachesInterface(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || unmarshalsItself(reflect.PointerTo(t)) {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return reachesInterface(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if (f.IsExported() || f.Anonymous) && reachesInterface(f.Type, seen) {
				return true
			}
		}
		return false
	default:
		return t.Kind() == reflect.Interface
	}
}

// explain rewords an error of the JSON library for someone who is on call.
func explain(err error) error {
	var sentence string
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		sentence = memberAt(e.JSONPointer)
		if len(e.JSONValue) > 0 {
			sentence += " is " + value{e.JSONValue, true}.String() + ", which"
		} else if kind, ok := kindNames[e.JSONKind]; ok {
			sentence += " is " + kind + ", which"
		}
		sentence += fmt.Sprintf(" does not fit the type %v", e.GoType)
		if e.Err != nil {
			sentence += ": " + e.Err.Error()
		}
	} else if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		sentence = memberAt(e.JSONPointer) + " matches the same field as another member"
	} else {
		sentence = "the payload is not usable JSON: " + err.Error()
	}
	return &marked{sentence, []error{err}}
}

var kindNames = map[jsontext.Kind]string{
	'"': "a string", '0': "a number", 't': "true", 'f': "false", '{': "an object", '[': "an array",
}

func memberAt(p jsontext.Pointer) string {
	if p == "" {
		return "the payload"
	}
	return "the payload's member " + quote(strings.Join(slices.Collect(p.Tokens()), "."))
}
