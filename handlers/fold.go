package handlers

import (
	"context"
	"reflect"

	"github.com/holdfast/holdfast/internal/fold"
	"github.com/holdfast/holdfast/internal/spec"
)

// Table is a table with one row of type R for each event key.
type Table[R any] struct {
	registry *Registry
	table    *fold.Table
}

// NewTable declares a table for folds. keyColumn holds the event's key, and needs a
// unique index. R is a struct whose fields name columns, as for
// pgx.RowToStructByName; columns without a field keep their values.
//
// A batch loads each row once and stores it once. Where that could be told apart
// from storing every event (a CHECK, a trigger, a foreign key, a column that rounds)
// the row is stored event by event instead, and the start logs why.
func NewTable[R any](r *Registry, name, keyColumn string) Table[R] {
	table, err := fold.NewTable(name, keyColumn, reflect.TypeFor[R]())
	if err != nil {
		r.errs = append(r.errs, err)
	} else {
		r.consumer.Tables = append(r.consumer.Tables, table)
	}
	return Table[R]{r, table}
}

// Row is the row of an event's key. It is valid until the handler returns.
type Row[R any] struct {
	value                R
	exists, set, deleted bool
}

// Exists reports whether the key has a row.
func (r *Row[R]) Exists() bool { return r.exists }

// Get returns the row, or the zero value if there is none. Changes count once
// they are passed to Set.
func (r *Row[R]) Get() R { return r.value }

// Set creates or replaces the row. The key column always gets the event's key.
func (r *Row[R]) Set(value R) { r.value, r.exists, r.set = value, true, true }

// Delete removes the row.
func (r *Row[R]) Delete() { *r = Row[R]{deleted: true} }

// Fold registers a handler that changes its key's row without SQL. The result is
// what one event at a time would give. If the handler fails, the row is as it was.
func Fold[R, P any](t Table[R], eventType string, version int, handle func(*Row[R], Event[P]) error) {
	handler := newHandler(version, func(_ context.Context, scope *spec.Scope, e Event[P]) error {
		stored, err := scope.Folds.Row(scope.Owner, t.table, e.Key)
		if err != nil {
			return err
		}
		row := new(Row[R])
		value := reflect.ValueOf(&row.value).Elem()
		if row.exists, err = scope.Folds.Read(stored, value); err != nil {
			return err
		}
		if err := handle(row, e); err != nil || !row.set && !row.deleted {
			return err
		}
		change := fold.Change{Delete: row.deleted}
		if row.set {
			change.Set = value
		}
		return scope.Folds.Write(scope.Owner, stored, change)
	})
	handler.Table = t.table
	t.registry.add(eventType, handler)
}
