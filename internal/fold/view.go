package fold

import (
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/wire"
)

// View is a row as a handler sees it, with what the handler did to it.
type View[R any] struct {
	Value  R
	Exists bool
	// Deleted removes the stored row. If Set is true too, a new one takes its place.
	Set, Deleted bool
}

// boundField is a column's field in the one view that a transaction has of a table.
type boundField struct {
	value   reflect.Value
	pointer any
	scanner pgtype.ScanPlan
}

// Read decodes a row. The view is valid until the table's next Read.
func Read[R any](c *Cache, row *Row) (*View[R], error) {
	r := row.rows
	view, bound := r.view.(*View[R])
	if !bound {
		view = new(View[R])
		r.view, r.encoded = view, make([]byte, 0, 256)
		for _, column := range r.shape.columns {
			value := reflect.ValueOf(&view.Value).Elem().FieldByIndex(column.field)
			pointer := value.Addr().Interface()
			r.fields = append(r.fields, boundField{value, pointer, c.session.TypeMap().PlanScan(column.OID, column.format(), pointer)})
		}
	}
	*view = View[R]{Exists: row.exists}
	rest := row.values
	for i := 0; i < len(r.fields) && row.exists; i++ {
		var value []byte
		value, rest = wire.Next(rest)
		if err := r.fields[i].scanner.Scan(value, r.fields[i].pointer); err != nil {
			return nil, fmt.Errorf("reading column %s of %s: %w", r.shape.columns[i].Name, r.table.name, err)
		}
	}
	return view, nil
}

// Write makes the change that a handler left in the view. After an error the row is as it was.
func Write[R any](c *Cache, owner int, row *Row, view *View[R]) error {
	r := row.rows
	if !view.Set && !view.Deleted {
		return nil
	}
	if view.Set {
		err := c.encode(row)
		values := r.scratch.Take()
		if err != nil {
			return err
		}
		row.values = append(row.values[:0], values...)
	}
	row.exists, row.deleted = view.Set, row.deleted || view.Deleted
	if !row.changed {
		row.changed = true
		r.changed = append(r.changed, row)
	}
	if r.shape.eager != "" {
		c.store(owner, r)
	}
	return nil
}

// encode writes the view's fields to the scratch values.
func (c *Cache) encode(row *Row) error {
	r := row.rows
	for i, field := range r.fields {
		column := &r.shape.columns[i]
		if column.Name == r.shape.key.Name {
			r.scratch.Text(row.key)
			continue
		}
		value, err := c.encodeField(column, field, r.encoded)
		if err == nil {
			value, err = column.check(value)
		}
		if err != nil {
			return fmt.Errorf("storing column %s of %s: %w", column.Name, r.table.name, err)
		}
		r.scratch.Bytes(value)
	}
	return nil
}

func (c *Cache) encodeField(column *column, field boundField, room []byte) ([]byte, error) {
	// pgx would box the two most common kinds of field.
	if text, ok := field.pointer.(*string); ok && column.text() {
		return append(room, *text...), nil
	}
	if number, ok := field.pointer.(*int64); ok && column.OID == pgtype.Int8OID && column.exact() {
		return binary.BigEndian.AppendUint64(room, uint64(*number)), nil
	}
	value, err := c.session.TypeMap().Encode(column.OID, column.format(), field.value.Interface(), room)
	return value, fault.Mark(fault.Permanent, err)
}
