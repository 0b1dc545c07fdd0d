package main

import (
	"context"
	"hash/crc32"

	"github.com/holdfast/holdfast/bench/contenders/peer"
	"github.com/holdfast/holdfast/handlers"
)

// A style gives an event its effect, with the statement that the peers use.
type style func(context.Context, *handlers.Tx, *peer.Event) error

func inSQL(apply style) *handlers.Registry {
	r := handlers.New("stock-sql", handlers.Contiguous, handlers.JSON{
		Key: "payload.stock_id", Sequence: "payload.stock_sequence", Producer: "payload.producer_id",
	})
	for _, eventType := range []string{"stock.created", "stock.increased", "stock.decreased"} {
		handlers.On(r, eventType, 1, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[peer.Payload]) error {
			return apply(ctx, tx, &peer.Event{Type: e.Type, Payload: e.Payload})
		})
	}
	return r
}

func plain(ctx context.Context, tx *handlers.Tx, e *peer.Event) error {
	sql, args := e.Statement()
	_, err := tx.Exec(ctx, sql, args...)
	return err
}

func queued(_ context.Context, tx *handlers.Tx, e *peer.Event) error {
	sql, args := e.Statement()
	tx.Queue(sql, args...)
	return nil
}

// shared also keeps 100 totals, each of which has stocks of every lane and partition.
func shared(ctx context.Context, tx *handlers.Tx, e *peer.Event) error {
	bucket := crc32.ChecksumIEEE([]byte(e.Payload.StockID)) % 100
	tx.Queue(`update totals set quantity = quantity + $2 where bucket = $1`, int32(bucket), e.Delta())
	return queued(ctx, tx, e)
}
