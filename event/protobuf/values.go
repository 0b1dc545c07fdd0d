package protobuf

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/linker"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/holdfast/holdfast/event/internal/registry"
)

// writer writes a message as JSON. It differs from protojson in that 64-bit integers
// are numbers, so that widening a field changes no fingerprint. Fingerprints are
// stored: a value must keep its JSON in every release.
type writer struct {
	out   *jsontext.Encoder
	types linker.Resolver
	zeros []slot // written even if nothing was sent for them
	room  int    // for the bytes in each Any, which a nested one has again
}

const anyName, nullName = "google.protobuf.Any", "google.protobuf.NullValue"

// ownForms are the types, other than Any, that ProtoJSON doesn't write field by field.
var ownForms = []protoreflect.Name{
	"Timestamp", "Duration", "FieldMask", "Struct", "Value", "ListValue", "BoolValue", "BytesValue", "StringValue",
	"Int32Value", "Int64Value", "UInt32Value", "UInt64Value", "FloatValue", "DoubleValue",
}

func hasOwnForm(m protoreflect.Message) bool {
	name := m.Descriptor().FullName()
	return name.Parent() == "google.protobuf" && slices.Contains(ownForms, name.Name())
}

// member is one of an object's.
type member struct {
	name  string
	field protoreflect.FieldDescriptor
	value protoreflect.Value
}

func (w *writer) message(m protoreflect.Message) error {
	switch {
	case m.Descriptor().FullName() == anyName:
		return w.unpack(m)
	case hasOwnForm(m):
		text, err := protojson.Marshal(m.Interface())
		if err != nil {
			return err
		}
		return w.out.WriteValue(text)
	}
	return w.object(w.fields(m))
}

// fields has those that are set, and those whose absence stands for a value that a handler couldn't know.
func (w *writer) fields(m protoreflect.Message) []member {
	declared := m.Descriptor().Fields()
	found := make([]member, 0, min(declared.Len(), 16))
	for field, value := range m.Range {
		found = append(found, member{field.TextName(), field, value})
	}
	for i := range declared.Len() {
		field := declared.Get(i)
		implied := field.HasDefault() && field.ContainingOneof() == nil || !field.HasPresence() && slices.Contains(w.zeros, slot{m, field})
		if implied && !m.Has(field) {
			found = append(found, member{field.TextName(), field, m.Get(field)})
		}
	}
	return found
}

// unpack writes an Any as ProtoJSON does. A type that the schema doesn't import stays bytes.
func (w *writer) unpack(m protoreflect.Message) error {
	urlField, valueField := m.Descriptor().Fields().ByNumber(1), m.Descriptor().Fields().ByNumber(2)
	found := []member{{"value", valueField, m.Get(valueField)}}
	if !m.Has(urlField) {
		return w.object(w.fields(m))
	}
	if known, err := w.types.FindMessageByURL(m.Get(urlField).String()); err == nil {
		inner, data := known.New(), m.Get(valueField).Bytes()
		if w.room -= len(data); w.room < 0 {
			return registry.ErrOverflow
		}
		if err := (proto.UnmarshalOptions{Resolver: w.types}).Unmarshal(data, inner.Interface()); err != nil {
			return err
		}
		if hasOwnForm(inner) || inner.Descriptor().FullName() == anyName {
			found[0].value = protoreflect.ValueOfMessage(inner)
		} else {
			found = w.fields(inner)
		}
	}
	return w.object(append(found, member{"@type", urlField, m.Get(urlField)}))
}

func (w *writer) value(field protoreflect.FieldDescriptor, value protoreflect.Value) error {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		return w.message(v)
	case protoreflect.List:
		return w.list(field, v)
	case protoreflect.Map:
		entries := make([]member, 0, v.Len())
		for key, entry := range v.Range {
			entries = append(entries, member{key.String(), field.MapValue(), entry})
		}
		return w.object(entries)
	case protoreflect.EnumNumber:
		if field.Enum().FullName() == nullName {
			return w.out.WriteToken(jsontext.Null)
		}
		if known := field.Enum().Values().ByNumber(v); known != nil {
			return w.out.WriteToken(jsontext.String(string(known.Name())))
		}
		return w.out.WriteToken(jsontext.Int(int64(v)))
	case string:
		return w.out.WriteToken(jsontext.String(v))
	case []byte:
		return w.out.WriteToken(jsontext.String(base64.StdEncoding.EncodeToString(v)))
	case float32:
		return w.out.WriteToken(jsontext.Float32(v))
	case float64:
		return w.out.WriteToken(jsontext.Float(v))
	case int32, int64:
		return w.out.WriteToken(jsontext.Int(value.Int()))
	default: // booleans and unsigned integers print as JSON
		return w.out.WriteValue(jsontext.Value(value.String()))
	}
}

func (w *writer) list(field protoreflect.FieldDescriptor, items protoreflect.List) error {
	if err := w.out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for i := range items.Len() {
		if err := w.value(field, items.Get(i)); err != nil {
			return err
		}
	}
	return w.out.WriteToken(jsontext.EndArray)
}

// object sorts the members, so that a message that is a key always has the same text.
func (w *writer) object(members []member) error {
	if err := w.out.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	for _, m := range members {
		if err := w.out.WriteToken(jsontext.String(m.name)); err != nil {
			return err
		}
		if err := w.value(m.field, m.value); err != nil {
			return err
		}
	}
	return w.out.WriteToken(jsontext.EndObject)
}
