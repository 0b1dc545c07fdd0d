package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Separator stands between the columns of a Result.
const Separator = " | "

// Result is what a query returned, as lines of text that are easy to compare and to print.
type Result struct {
	Header string
	Rows   []string
}

// Query runs sql and gives each value as psql would, and a null as "-".
func Query(ctx context.Context, pool *pgxpool.Pool, sql string) (Result, error) {
	rows, err := pool.Query(ctx, sql, pgx.QueryExecModeExec) // the mode whose results are text
	if err != nil {
		return Result{}, err
	}
	defer rows.Close()
	var names []string
	for _, field := range rows.FieldDescriptions() {
		names = append(names, field.Name)
	}
	result := Result{Header: strings.Join(names, Separator)}
	for rows.Next() {
		var values []string
		for _, value := range rows.RawValues() {
			if value == nil {
				value = []byte("-")
			}
			values = append(values, string(value))
		}
		result.Rows = append(result.Rows, strings.Join(values, Separator))
	}
	return result, rows.Err()
}
