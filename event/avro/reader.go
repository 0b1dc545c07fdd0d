package avro

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/twmb/avro"

	"github.com/holdfast/holdfast/event/internal/registry"
)

// typeMember tells apart the records of one union. No Avro name has an @.
const typeMember = "@type"

func compile(_ context.Context, text string, imports []registry.Import) (registry.Reader, error) {
	first, err := newReader(text, imports)
	if err != nil {
		return nil, err
	}
	idle := new(sync.Pool)
	idle.Put(first)
	return func(data []byte, out *registry.Output) (name string, err error) {
		r, ok := idle.Get().(*reader)
		if !ok {
			if r, err = newReader(text, imports); err != nil {
				return "", err
			}
		}
		defer idle.Put(r)
		return r.read(data, out)
	}, nil
}

// reader reads one value at a time: the library binds its callbacks to a parsed schema, not to a call.
type reader struct {
	schema *avro.Schema
	root   *avro.SchemaNode
	rivals map[string]bool

	room int              // what the value's JSON may still take, at most
	last *avro.SchemaNode // the record that ended last, which is the outermost
}

func newReader(text string, imports []registry.Import) (*reader, error) {
	r, named := new(reader), new(avro.SchemaCache)
	options := append(slices.Clip(schemaOptions),
		avro.CustomType{AvroType: "record", Decode: r.record}, avro.CustomType{AvroType: "array", Decode: r.array})
	parse := func(text string) (err error) {
		if text, err = withoutDefaults(text); err == nil {
			r.schema, err = named.Parse(text, options...)
		}
		return err
	}
	for _, imported := range imports {
		if err := parse(imported.Schema); err != nil {
			return nil, fmt.Errorf("%s: %w", imported.Name, err)
		}
	}
	if err := parse(text); err != nil {
		return nil, err
	}
	r.root = r.schema.Root()
	r.rivals = rivals(r.root)
	return r, nil
}

func (r *reader) read(data []byte, out *registry.Output) (name string, err error) {
	if r.root.Type == "bytes" { // Confluent's serializers write these without their length
		return "", json.MarshalWrite(out, data)
	}
	r.room, r.last = out.Limit, nil
	var value any
	rest, err := r.schema.Decode(data, &value)
	if err != nil {
		return "", err
	}
	if len(rest) > 0 {
		return "", fmt.Errorf("%d bytes are left over", len(rest))
	}
	name = fullName(r.root)
	if fields, ok := value.(map[string]any); ok && r.last != nil && r.root.Type != "map" {
		name = fullName(r.last)
		delete(fields, typeMember)
	}
	return name, json.MarshalWrite(out, value, jsonOptions)
}

// record leaves out nulls, so that a record reads alike before and after its schema gained an optional field.
func (r *reader) record(value any, node *avro.SchemaNode) (any, error) {
	fields, _ := value.(map[string]any)
	maps.DeleteFunc(fields, func(_ string, field any) bool { return field == nil })
	if r.last = node; r.rivals[shortName(node)] {
		fields[typeMember] = fullName(node)
	}
	size := len("{")
	for name := range fields {
		size += len(name) + len(`"":,`)
	}
	return value, r.spend(size)
}

func (r *reader) array(value any, _ *avro.SchemaNode) (any, error) {
	items, _ := value.([]any)
	return value, r.spend(len(items))
}

// spend stops a value early whose JSON is sure to be past the limit.
func (r *reader) spend(size int) error {
	if r.room -= size; r.room < 0 {
		return registry.ErrOverflow
	}
	return nil
}
