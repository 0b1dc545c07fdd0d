// Package unsendable lists, retries and discards the outbox's messages that Kafka has
// refused, for the holdfast tool and the console.
package unsendable

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/outboxdb"
)

// Message is a message that Kafka has refused. It stops its key until it is
// retried or discarded. Escape its id, key and reason before showing them.
type Message struct {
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
func List(ctx context.Context, pool *pgxpool.Pool, f Filter, limit int) ([]Message, error) {
	if ok, err := outboxdb.Exists(ctx, pool); !ok {
		return []Message{}, err
	}
	rows, _ := pool.Query(ctx, `
		select id, topic, key, size, reason, created_at, refused_at,
		       (select count(*) from holdfast.outbox w where w.line = m.line and w.state = 'held')
		from holdfast.outbox m where`+pickSQL+`order by position limit nullif($4::bigint, 0)`, f.args(limit)...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (m Message, err error) {
		var key []byte
		err = row.Scan(&m.ID, &m.Topic, &key, &m.Size, &m.Reason, &m.CreatedAt, &m.RefusedAt, &m.Waiting)
		m.Key = string(key)
		return m, err
	})
}
