// Package avro decodes Avro records whose schemas are in a Schema Registry.
package avro

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/registry"
)

// SchemaName is the location of the record's full name, such as shop.OrderPaid.
// Use it as the Type where each kind of event has a schema of its own.
const SchemaName = registry.SchemaName

// New returns a decoder that reads each value with its writer's schema, as JSON,
// and finds the locations in that. A union is its branch's value, and a null field
// is left out. So the schema's id, the order of fields, int against long and a new
// field that is null make no difference to a fingerprint.
//
// A schema is fetched once, in at most 5 seconds. One that the registry says it
// lacks makes the record malformed; any other failure is [event.ErrUnavailable].
func New(client *sr.Client, at event.JSON) (event.Decoder, error) {
	return registry.New(client, registry.Format{Type: sr.TypeAvro, Compile: compile}, at)
}

func compile(_ context.Context, text string, imports []registry.Import) (registry.Reader, error) {
	var named avro.SchemaCache
	for _, imported := range imports {
		if _, err := named.Parse(imported.Schema, schemaOptions...); err != nil {
			return nil, fmt.Errorf("%s: %w", imported.Name, err)
		}
	}
	schema, err := named.Parse(text, schemaOptions...)
	if err != nil {
		return nil, err
	}
	name := fullName(schema.Root())
	return func(data []byte) (string, []byte, error) {
		var value any
		rest, err := schema.Decode(data, &value)
		if err != nil {
			return "", nil, err
		}
		if len(rest) > 0 {
			return "", nil, fmt.Errorf("%d bytes are left over", len(rest))
		}
		text, err := json.Marshal(value, jsonOptions)
		return name, text, err
	}, nil
}

func fullName(node *avro.SchemaNode) string {
	if node.Namespace == "" || strings.Contains(node.Name, ".") {
		return node.Name
	}
	return node.Namespace + "." + node.Name
}
