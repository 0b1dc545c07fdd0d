package protobuf

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/bufbuild/protocompile/linker"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/holdfast/holdfast/event/internal/registry"
)

// writer writes a message as JSON. It differs from protojson in that 64-bit integers
// are numbers, so that widening a field changes no fingerprint. Fingerprints are
// stored: a value must keep its JSON in every release.
type writer struct {
	out   *jsontext.Encoder
	types linker.Resolver
}

// message writes the fields that are set, and the one at the path sequence: proto3
// sends nothing for a 0, which is a stream's first number all the same.
func (w writer) message(m protoreflect.Message, sequence []string) error {
	if m.Descriptor().FullName().Parent() == "google.protobuf" {
		text, err := protojson.MarshalOptions{UseProtoNames: true, Resolver: w.types}.Marshal(m.Interface())
		if err != nil {
			return err
		}
		return w.out.WriteValue(text)
	}
	fields := map[string]protoreflect.FieldDescriptor{}
	for field := range m.Range {
		fields[field.TextName()] = field
	}
	if len(sequence) == 1 {
		if field := m.Descriptor().Fields().ByTextName(sequence[0]); field != nil && !field.HasPresence() {
			fields[sequence[0]] = field
		}
	}
	return writeObject(w.out, fields, func(name string, field protoreflect.FieldDescriptor) error {
		if len(sequence) > 1 && sequence[0] == name {
			return w.value(field, m.Get(field), sequence[1:])
		}
		return w.value(field, m.Get(field), nil)
	})
}

func (w writer) value(field protoreflect.FieldDescriptor, value protoreflect.Value, sequence []string) error {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		return w.message(v, sequence)
	case protoreflect.List:
		return w.list(field, v)
	case protoreflect.Map:
		entries := map[string]protoreflect.Value{}
		for key, entry := range v.Range {
			entries[key.String()] = entry
		}
		return writeObject(w.out, entries, func(_ string, entry protoreflect.Value) error {
			return w.value(field.MapValue(), entry, nil)
		})
	case protoreflect.EnumNumber:
		if known := field.Enum().Values().ByNumber(v); known != nil {
			return w.out.WriteToken(jsontext.String(string(known.Name())))
		}
		return w.out.WriteToken(jsontext.Int(int64(v)))
	case string:
		return w.out.WriteToken(jsontext.String(v))
	case []byte:
		return w.out.WriteToken(jsontext.String(base64.StdEncoding.EncodeToString(v)))
	case float32:
		return registry.Float(w.out, float64(v), 32)
	case float64:
		return registry.Float(w.out, v, 64)
	default: // booleans and integers print as JSON
		return w.out.WriteValue(jsontext.Value(value.String()))
	}
}

func (w writer) list(field protoreflect.FieldDescriptor, items protoreflect.List) error {
	if err := w.out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for i := range items.Len() {
		if err := w.value(field, items.Get(i), nil); err != nil {
			return err
		}
	}
	return w.out.WriteToken(jsontext.EndArray)
}

// writeObject sorts the members, so that a message that is a key always has the same text.
func writeObject[T any](out *jsontext.Encoder, members map[string]T, write func(string, T) error) error {
	if err := out.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := out.WriteToken(jsontext.String(name)); err != nil {
			return err
		}
		if err := write(name, members[name]); err != nil {
			return err
		}
	}
	return out.WriteToken(jsontext.EndObject)
}
