package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// byHand is the least that a first try must do: one statement each for the change, the
// event and the key. A repeat would fail at the key, roll back and read the stored answer.
var byHand = contender{
	open: func(ctx context.Context, pool *pgxpool.Pool) (increase, error) {
		_, err := pool.Exec(ctx, fmt.Sprintf(byHandSchema, stocks))
		return func(ctx context.Context, key, stock string) error {
			return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return increaseByHand(ctx, tx, key, stock) })
		}, err
	},
	totals: `select sum(quantity), (select count(*) from idempotency), (select count(*) from outbox) from stocks`,
}

const byHandSchema = `
	create table stocks (stock_id text primary key, product_id text not null, quantity bigint not null, sequence bigint not null)
		with (fillfactor = 80);
	create table outbox (position bigint generated always as identity primary key, topic text not null, key text not null, value bytea not null);
	create table idempotency (key text collate "C" primary key, request bytea not null, answer json not null,
		created_at timestamptz not null default now());
	insert into stocks select 'stock-' || n, 'bolt', 0, 1 from generate_series(0, %d - 1) n`

func increaseByHand(ctx context.Context, tx pgx.Tx, key, stock string) error {
	var quantity, sequence int64
	err := tx.QueryRow(ctx, `
		update stocks set quantity = quantity + 1, sequence = sequence + 1
		where stock_id = $1 and quantity < 1000000000 returning quantity, sequence`, stock).Scan(&quantity, &sequence)
	if err != nil {
		return err
	}
	event := fmt.Appendf(nil, `{"event_id":%q,"event_type":"stock.increased","schema_version":1,"occurred_at":%q,"payload":`+
		`{"producer_id":"stock-service","stock_id":%q,"count":1,"resulting_quantity":%d,"stock_sequence":%d}}`,
		uuid.NewString(), time.Now().Format(time.RFC3339Nano), stock, quantity, sequence)
	if _, err := tx.Exec(ctx, `insert into outbox (topic, key, value) values ('stock.events', $1, $2)`, stock, event); err != nil {
		return err
	}
	request := sha256.Sum256(fmt.Appendf(nil, `increase {"stock_id":%q,"count":1}`, stock))
	answer := fmt.Sprintf(`{"stock_id":%q,"quantity":%d,"stock_sequence":%d}`, stock, quantity, sequence)
	_, err = tx.Exec(ctx, `insert into idempotency values ($1, $2, $3)`, key, request[:16], answer)
	return err
}
