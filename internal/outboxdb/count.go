package outboxdb

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Counts describes the messages that Kafka has yet to acknowledge.
type Counts struct {
	// Backlog counts them all.
	Backlog int64 `json:"backlog"`
	// Unsendable counts those that Kafka has refused.
	Unsendable int64 `json:"unsendable"`
	// OldestSeconds is the age of the oldest, or 0.
	OldestSeconds float64 `json:"oldest_seconds"`
}

// Count counts the outbox. A database that has none counts as empty.
func Count(ctx context.Context, pool *pgxpool.Pool) (c Counts, err error) {
	if ok, err := Exists(ctx, pool); !ok {
		return c, err
	}
	err = pool.QueryRow(ctx, `
		select count(*), count(*) filter (where state = 'refused'),
		       greatest(extract(epoch from now() - min(created_at)), 0)::float8
		from holdfast.outbox`).Scan(&c.Backlog, &c.Unsendable, &c.OldestSeconds)
	return c, err
}

// Exists reports whether the database has an outbox.
func Exists(ctx context.Context, pool *pgxpool.Pool) (ok bool, err error) {
	err = pool.QueryRow(ctx, `select to_regclass('holdfast.outbox') is not null`).Scan(&ok)
	return ok, err
}
