package main

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/bench/contenders/peer"
)

// deduplicated makes a transaction that inserts a batch's ids set-wise, and applies the new events.
func deduplicated(apply func(context.Context, pgx.Tx, []peer.Event) error) writeFunc {
	return func(ctx context.Context, pool *pgxpool.Pool, records []*kgo.Record) error {
		events := make([]peer.Event, len(records))
		for i, record := range records {
			if err := events[i].Decode(record.Value); err != nil {
				return err
			}
		}
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			fresh, err := claim(ctx, tx, events)
			if err != nil {
				return err
			}
			return apply(ctx, tx, fresh)
		})
	}
}

// claim returns the first copy of each event that the inbox didn't have.
func claim(ctx context.Context, tx pgx.Tx, events []peer.Event) ([]peer.Event, error) {
	ids := make([]string, len(events))
	for i := range events {
		ids[i] = events[i].ID
	}
	slices.Sort(ids) // so that the index is walked in order
	rows, _ := tx.Query(ctx, `insert into inbox select unnest($1::text[]) on conflict do nothing returning event_id`, ids)
	inserted := make(map[string]bool, len(ids))
	var id string
	_, err := pgx.ForEachRow(rows, []any{&id}, func() error {
		inserted[id] = true
		return nil
	})
	fresh := events[:0]
	for _, e := range events {
		if inserted[e.ID] {
			delete(inserted, e.ID)
			fresh = append(fresh, e)
		}
	}
	return fresh, err
}

// pipeline sends one statement per event, in one round trip.
func pipeline(ctx context.Context, tx pgx.Tx, events []peer.Event) error {
	var batch pgx.Batch
	for i := range events {
		sql, args := events[i].Statement()
		batch.Queue(sql, args...)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// sum adds up each stock's deltas, and writes them all with one statement. A stock's first event is
// its creation, so that one has the product if the row is new.
func sum(ctx context.Context, tx pgx.Tx, events []peer.Event) error {
	var stocks, products []string
	var deltas []int64
	index := map[string]int{}
	for _, e := range events {
		i, ok := index[e.Payload.StockID]
		if !ok {
			i = len(stocks)
			index[e.Payload.StockID] = i
			stocks, products, deltas = append(stocks, e.Payload.StockID), append(products, e.Payload.ProductID), append(deltas, 0)
		}
		deltas[i] += e.Delta()
	}
	_, err := tx.Exec(ctx, `
		insert into stock select * from unnest($1::text[], $2::text[], $3::bigint[])
		on conflict (stock_id) do update set quantity = stock.quantity + excluded.quantity`,
		stocks, products, deltas)
	return err
}
