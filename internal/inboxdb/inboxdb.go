// Package inboxdb has the reads of the inbox's tables that the engine, operators' actions
// and their views share. A filter thus picks the same events in a view as in an action.
package inboxdb

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// The errors that package inbox exports under the same names.
var (
	ErrBadRequest = errors.New("bad request")
	ErrNotFound   = errors.New("not found")
)

// SelectAll returns a query's rows, with the columns in the order of T's fields.
func SelectAll[T any](ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) ([]T, error) {
	rows, _ := pool.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}
