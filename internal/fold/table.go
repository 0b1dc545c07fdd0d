// Package fold keeps a table's rows in memory for the length of a transaction,
// and stores each once.
//
// Rows are kept encoded, as PostgreSQL would send them. Each handler therefore
// gets a fresh copy, with the values that it would have read from the table.
package fold

import (
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// Table maps a Go struct to a table whose rows belong to one event key each.
type Table struct {
	name      string // quoted
	keyColumn string
	fields    []field
	shape     atomic.Pointer[shape]
}

type field struct {
	index  []int
	name   string
	tagged bool
}

// NewTable describes a table, such as "stock" or "shop.stock".
func NewTable(name, keyColumn string, row reflect.Type) (*Table, error) {
	if row.Kind() != reflect.Struct {
		return nil, fmt.Errorf("the rows of table %s must be structs, not %s", name, row)
	}
	t := &Table{name: pgx.Identifier(strings.Split(name, ".")).Sanitize(), keyColumn: keyColumn}
	for _, f := range reflect.VisibleFields(row) {
		tag, _, _ := strings.Cut(f.Tag.Get("db"), ",")
		switch {
		case f.Anonymous && f.Type.Kind() == reflect.Pointer:
			return nil, fmt.Errorf("the row of table %s embeds the pointer %s: embed the struct", name, f.Type)
		case f.Anonymous && f.Type.Kind() == reflect.Struct, !f.IsExported(), tag == "-":
		case tag != "":
			t.fields = append(t.fields, field{f.Index, tag, true})
		default:
			t.fields = append(t.fields, field{f.Index, f.Name, false})
		}
	}
	return t, nil
}

// Name returns the table's quoted name.
func (t *Table) Name() string { return t.name }

// EventByEvent returns why the table's rows can't be folded in memory, as last
// seen, or "" if they can.
func (t *Table) EventByEvent() string {
	if s := t.shape.Load(); s != nil {
		return s.eager
	}
	return ""
}

// Forget makes the next transaction look at the table's definition again.
func (t *Table) Forget() { t.shape.Store(nil) }

// matches follows pgx.RowToStructByName.
func (f field) matches(column string) bool {
	if f.tagged {
		return f.name == column
	}
	return strings.EqualFold(strings.ReplaceAll(f.name, "_", ""), strings.ReplaceAll(column, "_", ""))
}
