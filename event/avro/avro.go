// Package avro decodes Avro records whose schemas are in a Schema Registry.
package avro

import (
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/registry"
)

// SchemaName is the location of the record's full name, such as shop.OrderPaid.
// Use it as the Type where each kind of event has a schema of its own, or is a
// branch of a union at the top.
const SchemaName = registry.SchemaName

// New returns a decoder that reads each value with its writer's schema, as JSON,
// and finds the locations in that. A union is its branch's value, and a null field
// is left out. So the schema's id, the order of fields, int against long and a new
// field that is null make no difference to a fingerprint.
//
// A schema is fetched once, however many goroutines need it. Trouble with the registry is
// [event.ErrUnavailable]. So is a schema that it lacks, for up to 30 seconds; then the
// record is malformed. A value whose JSON is past MaxRecordBytes is [event.ErrTooLarge].
//
// Where a union has several records, each has the member "@type", with its full name.
func New(client *sr.Client, at event.JSON) (event.Decoder, error) {
	return registry.New(client, registry.Format{Type: sr.TypeAvro, Compile: compile}, at)
}
