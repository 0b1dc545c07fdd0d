package adapt

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// verbatim leaves the judging of text to event.JSON, which accepts a lone
// surrogate where it is not used.
var verbatim = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// Object is a JSON object whose members' values stay as they were written.
type Object map[string]jsontext.Value

// ParseObject splits a JSON object into its members. It returns nil with an error, and for null.
func ParseObject(text []byte) (Object, error) {
	var o Object
	if err := json.Unmarshal(text, &o, verbatim); err != nil {
		return nil, err
	}
	return o, nil
}

// JSON joins the members again. It fails unless each is exactly one JSON value.
func (o Object) JSON() ([]byte, error) { return json.Marshal(o, verbatim) }

// IsValue reports whether text is exactly one JSON value.
func IsValue(text []byte) bool { return jsontext.Value(text).IsValid(verbatim) }

// Check is [IsValue] with the reason.
func Check(text []byte) error {
	if IsValue(text) {
		return nil
	}
	return json.Unmarshal(text, new(jsontext.Value), verbatim)
}

// Unquote returns the text of a JSON string. ok is false for anything else.
func Unquote(value []byte) (text string, ok bool) {
	ok = jsontext.Value(value).Kind() == '"' && json.Unmarshal(value, &text) == nil
	return text, ok
}
