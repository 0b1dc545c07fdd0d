package debezium

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast/holdfast/event/internal/adapt"
	"github.com/holdfast/holdfast/internal/canon"
)

// unwrap removes the {schema, payload} that Kafka Connect's JsonConverter writes
// unless schemas.enable is false.
func unwrap(value []byte) []byte {
	if jsontext.Value(value).Kind() != '{' {
		return value
	}
	members, _ := adapt.ParseObject(value) // what can't be parsed is no wrapper
	payload, ok := members["payload"]
	if schema := members["schema"].Kind(); ok && len(members) == 2 && (schema == '{' || schema == 'n') {
		return payload
	}
	return value
}

// expand reads the JSON inside a string, and leaves a string that holds none as it is.
func expand(value []byte) []byte {
	if text, ok := adapt.Unquote(value); ok && adapt.IsValue([]byte(text)) {
		return []byte(text)
	}
	return value
}

// plainText gives a key or a header as StringConverter would have written it.
func plainText(value []byte) []byte {
	inner := unwrap(value)
	// Only a string loses a registry's prefix: a binary number may start with a zero byte too.
	if text, ok := adapt.Unquote(canon.StripPrefixes(inner)); ok {
		return []byte(text)
	}
	if len(inner) < len(value) && string(inner) == "null" {
		return nil
	}
	return inner
}
