// Package protobuf decodes Protocol Buffers whose schemas are in a Schema Registry.
// It needs no generated code.
package protobuf

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile/linker"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/registry"
)

// SchemaName is the location of the message's full name, such as shop.OrderPaid.
// Use it as the Type where each kind of event is a message of its own.
const SchemaName = registry.SchemaName

// New returns a decoder that reads each value with its writer's schema, as JSON,
// and finds the locations in that. Members have the names of the .proto file,
// integers are numbers, and unset fields are left out. So the schema's id, the order
// of fields, int32 against int64 and a new field that is unset make no difference
// to a fingerprint.
//
// A schema is fetched once, however many goroutines need it. Trouble with the registry is
// [event.ErrUnavailable]. So is a schema that it lacks, for up to 30 seconds; then the
// record is malformed. A value whose JSON is past MaxRecordBytes is [event.ErrTooLarge].
//
// Proto3 sends nothing for a zero, so a field without presence counts as zero, not as
// absent, where it is the type, the key, the sequence or the previous number.
func New(client *sr.Client, at event.JSON) (event.Decoder, error) {
	return registry.New(client, registry.Format{
		Type: sr.TypeProtobuf,
		Compile: func(ctx context.Context, text string, imports []registry.Import) (registry.Reader, error) {
			s, err := compile(ctx, text, imports)
			if err != nil {
				return nil, err
			}
			s.at = at
			return s.read, nil
		},
	}, at)
}

type schema struct {
	file          protoreflect.FileDescriptor
	types         linker.Resolver
	spellsOutMaps bool
	at            event.JSON
}

func (s *schema) read(data []byte, out *registry.Output) (name string, err error) {
	descriptor, data, err := s.messageType(data)
	if err != nil {
		return "", err
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{Resolver: s.types}).Unmarshal(data, message); err != nil {
		return "", err
	}
	w := writer{out: jsontext.NewEncoder(out), types: s.types, room: out.Limit}
	sequence := locate(message, s.at.Sequence)
	w.zeros = []slot{locate(message, s.at.Type), locate(message, s.at.Key), sequence}
	if sequence.field != nil && sequence.in.Has(sequence.field) { // nothing comes before 0
		w.zeros = append(w.zeros, locate(message, s.at.Previous))
	}
	return string(descriptor.FullName()), w.message(message)
}

// slot is a field of one message.
type slot struct {
	in    protoreflect.Message
	field protoreflect.FieldDescriptor
}

// locate follows a path of members. It returns the zero slot if there is no such field.
func locate(m protoreflect.Message, path string) slot {
	name, rest, nested := strings.Cut(path, ".")
	switch field := m.Descriptor().Fields().ByTextName(name); {
	case field == nil, field.Cardinality() == protoreflect.Repeated:
	case !nested:
		return slot{m, field}
	case field.Message() != nil:
		return locate(m.Get(field).Message(), rest)
	}
	return slot{}
}

// messageType reads the indexes in front of the data. Confluent's Java client counts the
// messages of the schema's text; others count a descriptor's, which has one for each map too.
func (s *schema) messageType(data []byte) (protoreflect.MessageDescriptor, []byte, error) {
	const maxNesting = 100
	path, rest, err := new(sr.ConfluentHeader).DecodeIndex(data, maxNesting)
	if err != nil {
		return nil, nil, errors.New("it has no usable message index")
	}
	found, inText := s.follow(path, true), s.follow(path, s.spellsOutMaps)
	switch {
	case found == nil && inText == nil:
		return nil, nil, fmt.Errorf("there is no message at the index %v", path)
	case found == nil:
		return inText, rest, nil
	case inText != nil && inText != found:
		return nil, nil, fmt.Errorf("the index %v is %s or %s, as producers differ in whether they count maps", path, found.FullName(), inText.FullName())
	}
	return found, rest, nil
}

func (s *schema) follow(path []int, countMaps bool) (found protoreflect.MessageDescriptor) {
	messages := s.file.Messages()
	for _, index := range path {
		found = nil
		for i := 0; i < messages.Len() && index >= 0; i++ {
			if m := messages.Get(i); countMaps || !m.IsMapEntry() {
				found, index = m, index-1
			}
		}
		if found == nil || index >= 0 || found.IsMapEntry() {
			return nil
		}
		messages = found.Messages()
	}
	return found
}
