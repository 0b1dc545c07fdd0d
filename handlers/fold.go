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
type Row[R any] struct{ view *fold.View[R] }

// Exists reports whether the key has a row.
func (r *Row[R]) Exists() bool { return r.view.Exists }

// Get returns the row, or the zero value if there is none. Changes count once
// they are passed to Set.
func (r *Row[R]) Get() R { return r.view.Value }

// Set creates or replaces the row. The key column always gets the event's key.
func (r *Row[R]) Set(value R) { r.view.Value, r.view.Exists, r.view.Set = value, true, true }

// Delete removes the row.
func (r *Row[R]) Delete() { *r.view = fold.View[R]{Deleted: true} }

// Fold registers a handler that changes its key's row without SQL. The result is
// what one event at a time would give. If the handler fails, the row is as it was.
func Fold[R, P any](t Table[R], eventType string, version int, handle func(*Row[R], Event[P]) error) {
	handler := newHandler(version, func(_ context.Context, scope *spec.Scope, e Event[P]) error {
		stored, err := scope.Folds.Row(scope.Owner, t.table, e.Key)
		if err != nil {
			return err
		}
		view, err := fold.Read[R](scope.Folds, stored)
		if err != nil {
			return err
		}
		if err := handle(&Row[R]{view}, e); err != nil {
			return err
		}
		return fold.Write(scope.Folds, scope.Owner, stored, view)
	})
	handler.Table = t.table
	t.registry.add(eventType, handler)
}
