package outbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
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
	if ok, err := exists(ctx, pool); !ok {
		return c, err
	}
	err = pool.QueryRow(ctx, `
		select count(*), count(*) filter (where state = 'refused'),
		       greatest(extract(epoch from now() - min(created_at)), 0)::float8
		from holdfast.outbox`).Scan(&c.Backlog, &c.Unsendable, &c.OldestSeconds)
	return c, err
}

// Unsendable is a message that Kafka has refused. It stops its key until it is
// retried or discarded. Escape its id, key and reason before showing them.
type Unsendable struct {
	ID    string `json:"id"`
	Topic string `json:"topic"`
	Key   string `json:"key"`
	// Size is in bytes, with the key and the headers.
	Size      int       `json:"size"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"created_at"`
	RefusedAt time.Time `json:"refused_at"`
	// Waiting counts the later messages of its key.
	Waiting int64 `json:"waiting"`
}

// Filter picks unsendable messages. An empty field picks all.
type Filter struct{ ID, Topic, Key string }

// pickSQL takes the parameters of Filter.args.
const pickSQL = ` m.state = 'refused' and $1::text in ('', m.id) and $2::text in ('', m.topic) and $3::bytea in ('', m.key) `

func (f Filter) args(more ...any) []any {
	return append([]any{f.ID, f.Topic, []byte(f.Key)}, more...)
}

// List returns up to limit unsendable messages, oldest first; with limit 0, all.
func List(ctx context.Context, pool *pgxpool.Pool, f Filter, limit int) ([]Unsendable, error) {
	if ok, err := exists(ctx, pool); !ok {
		return []Unsendable{}, err
	}
	rows, _ := pool.Query(ctx, `
		select id, topic, key, size, reason, created_at, refused_at,
		       (select count(*) from holdfast.outbox w where w.line = m.line and w.state = 'held')
		from holdfast.outbox m where`+pickSQL+`order by position limit nullif($4::bigint, 0)`, f.args(limit)...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (u Unsendable, err error) {
		var key []byte
		err = row.Scan(&u.ID, &u.Topic, &key, &u.Size, &u.Reason, &u.CreatedAt, &u.RefusedAt, &u.Waiting)
		u.Key = string(key)
		return u, err
	})
}

func exists(ctx context.Context, pool *pgxpool.Pool) (ok bool, err error) {
	err = pool.QueryRow(ctx, `select to_regclass('holdfast.outbox') is not null`).Scan(&ok)
	return ok, err
}
