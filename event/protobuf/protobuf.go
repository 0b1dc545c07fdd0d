// Package protobuf decodes Protocol Buffers whose schemas are in a Schema Registry.
// It needs no generated code.
package protobuf

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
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
// A schema is fetched once, in at most 5 seconds. One that the registry says it
// lacks makes the record malformed; any other failure is [event.ErrUnavailable].
func New(client *sr.Client, at event.JSON) (event.Decoder, error) {
	sequence := strings.Split(at.Sequence, ".")
	return registry.New(client, registry.Format{
		Type: sr.TypeProtobuf,
		Compile: func(ctx context.Context, text string, imports []registry.Import) (registry.Reader, error) {
			file, err := compile(ctx, text, imports)
			if err != nil {
				return nil, err
			}
			return schema{file, linker.ResolverFromFile(file), sequence}.read, nil
		},
	}, at)
}

func compile(ctx context.Context, text string, imports []registry.Import) (linker.File, error) {
	const root = "(schema)"
	sources := map[string]string{root: text}
	for _, imported := range imports {
		sources[imported.Name] = imported.Schema
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(
		&protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)})}
	files, err := compiler.Compile(ctx, root)
	if err != nil {
		return nil, err
	}
	return files[0], nil
}

type schema struct {
	file     protoreflect.FileDescriptor
	types    linker.Resolver
	sequence []string // the path of the event's number
}

func (s schema) read(data []byte) (name string, value []byte, err error) {
	descriptor, data, err := s.messageType(data)
	if err != nil {
		return "", nil, err
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{Resolver: s.types}).Unmarshal(data, message); err != nil {
		return "", nil, err
	}
	var text bytes.Buffer
	err = writer{jsontext.NewEncoder(&text), s.types}.message(message, s.sequence)
	return string(descriptor.FullName()), bytes.TrimSpace(text.Bytes()), err
}

// messageType follows the indexes in front of the data, from the file's messages to nested ones.
func (s schema) messageType(data []byte) (found protoreflect.MessageDescriptor, rest []byte, err error) {
	const maxNesting = 100
	path, rest, err := new(sr.ConfluentHeader).DecodeIndex(data, maxNesting)
	if err != nil {
		return nil, nil, errors.New("it has no usable message index")
	}
	messages := s.file.Messages()
	for _, i := range path {
		if i < 0 || i >= messages.Len() {
			return nil, nil, fmt.Errorf("there is no message at the index %v", path)
		}
		found = messages.Get(i)
		messages = found.Messages()
	}
	return found, rest, nil
}
