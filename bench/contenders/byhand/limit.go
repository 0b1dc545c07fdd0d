package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/ident"
)

var inboxColumns = []string{"id", "fingerprint", "stream", "sequence", "received_at", "offset", "partition", "consumer", "topic"}

// copyInbox writes a row of Holdfast's inbox for each record, in the order of the index as Holdfast
// does. It parses nothing: one digest fills every uuid column, so the rows only look the same.
func copyInbox(ctx context.Context, pool *pgxpool.Pool, records []*kgo.Record) error {
	type row struct {
		id     ident.ID
		offset int64
	}
	rows := make([]row, len(records))
	for i, record := range records {
		idMember, _, _ := bytes.Cut(record.Value, []byte(","))
		digest := sha256.Sum256(idMember)
		rows[i] = row{ident.ID(digest[:16]), record.Offset}
	}
	slices.SortFunc(rows, func(a, b row) int { return ident.Compare(a.id, b.id) })

	// Pointers to pgx's own types spare an allocation and a conversion for each value.
	id, offset := &pgtype.UUID{Valid: true}, &pgtype.Int8{Valid: true}
	now, partition := &pgtype.Timestamptz{Time: time.Now(), Valid: true}, &pgtype.Int4{Int32: records[0].Partition, Valid: true}
	values := []any{id, id, id, offset, now, offset, partition, partition, records[0].Topic}
	_, err := pool.CopyFrom(ctx, pgx.Identifier{"holdfast", "inbox"}, inboxColumns,
		pgx.CopyFromSlice(len(rows), func(i int) ([]any, error) {
			id.Bytes, offset.Int64 = rows[i].id, rows[i].offset
			return values, nil
		}))
	return err
}
