package inbox

import (
	"bytes"
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/wire"
)

type storedRecord struct {
	event.Record
	receivedAt time.Time
}

// readRecord reads the columns topic, partition, offset, record_time, received_at,
// record_key, headers and value.
func readRecord(row [][]byte) *storedRecord {
	r := &storedRecord{receivedAt: wire.ToTime(row[4]), Record: event.Record{
		Topic: string(row[0]), Partition: wire.ToInt4(row[1]), Offset: wire.ToInt8(row[2]), Timestamp: wire.ToTime(row[3]),
		Key: bytes.Clone(row[5]), Value: bytes.Clone(row[7]),
	}}
	for headers := wire.Elements(bytes.Clone(row[6])); len(headers) >= 2; headers = headers[2:] {
		r.Headers = append(r.Headers, event.Header{Key: string(headers[0]), Value: headers[1]})
	}
	return r
}

func (in *Inbox) decodeRecord(ctx context.Context, r *storedRecord) (*Item, error) {
	it, err := in.Decode(ctx, r.Record, r.receivedAt)
	if it == nil && err == nil {
		it = &Item{record: r.Record, receivedAt: r.receivedAt, problem: &problem{order.Malformed, "the decoder now takes the record for a tombstone"}}
	}
	return it, err
}

// lockRecalled locks the rows that an operator has recalled. An item whose row has
// gone, or was dealt with meanwhile, stays a duplicate.
func (b *batch) lockRecalled() {
	var ids []ident.ID
	byRow := map[ident.ID]*entry{}
	for i, it := range b.items {
		if it.recalled() {
			b.entries[i].Outcome = order.Duplicate
			ids, byRow[it.stored.row] = append(ids, it.stored.row), &b.entries[i]
		}
	}
	if len(ids) == 0 {
		return
	}
	b.session.Query(`
		select id, request, reason, attempts from holdfast.pending
		where id = any ($1) and request in ('recall', 'force') order by id for update`,
		func(row [][]byte) {
			id := ident.ID(row[0])
			e := byRow[id]
			e.replaces = true
			e.Status = order.Status{Reason: order.Reason(row[2]), Attempts: int(wire.ToInt4(row[3]))}
			if e.item.problem != nil || id != ident.Record(b.in.id, &e.item.record) {
				e.id = id // it keeps its inbox row
				if string(row[1]) == "force" {
					e.claim = forced
				}
			}
		}, idArray(ids))
}

const pendingColumns = `holdfast.pending (id, stream, line, turn, sequence, retry_at, received_at, record_time,
	"offset", partition, consumer, attempts, version, size, state, reason, detail, event_id, type, key, producer,
	topic, record_key, headers, value)`

// writePending deletes the rows of stored events that have settled, updates those
// that have changed, and stores the new events that have not settled.
func (b *batch) writePending() {
	var gone []ident.ID
	var added []*entry
	changed := wire.NewArrays(pgtype.UUIDOID, pgtype.Int8OID, pgtype.TextOID, pgtype.TextOID, pgtype.TextOID, pgtype.Int4OID, pgtype.TimestamptzOID)
	for e := range b.decided {
		if e.Outcome == order.Parked || e.Outcome == order.Retrying {
			b.troubled = append(b.troubled, e)
		}
		if e.replaces {
			gone = append(gone, e.item.stored.row)
		}
		if e.Outcome == order.Skipped && b.numbered {
			b.session.Exec(`insert into holdfast.skipped values ($1, $2, $3) on conflict do nothing`,
				e.stream.id[:], wire.Int8(e.Sequence-e.Passed), wire.Int8(e.Sequence))
		}
		switch {
		case e.row == nil && e.Outcome.Unsettled():
			added = append(added, e)
		case e.row == nil:
		case !e.Outcome.Unsettled():
			gone = append(gone, e.id)
		default:
			changed[0].UUID(e.id)
			changed[1].Int8If(e.Turn, e.Reason.Blocks())
			changed[2].Text(string(e.Outcome))
			changed[3].Text(string(e.Reason))
			changed[4].Text(e.Detail)
			changed[5].Int4(int32(e.Attempts))
			changed[6].Time(e.RetryAt)
		}
	}
	if len(gone) > 0 {
		b.session.Exec(`delete from holdfast.pending where id = any ($1)`, idArray(gone))
	}
	b.session.Copy(pendingColumns, len(added), func(to *wire.Copy, i int) { b.copyPending(to, added[i]) })
	if !changed[0].Empty() {
		b.session.Exec(`
			update holdfast.pending p
			set turn = u.turn, state = u.state, reason = u.reason, detail = u.detail, attempts = u.attempts, retry_at = u.retry_at
			from unnest($1::uuid[], $2::int8[], $3::text[], $4::text[], $5::text[], $6::int4[], $7::timestamptz[])
			     u(id, turn, state, reason, detail, attempts, retry_at)
			where p.id = u.id`, wire.Encode(changed...)...)
	}
}

// decided yields the entries about which the batch has decided something new.
func (b *batch) decided(yield func(*entry) bool) {
	for i := range b.entries {
		e := &b.entries[i]
		if (i < b.turn && !e.wake || e.row != nil && e.Status != e.row.status) && !yield(e) {
			return
		}
	}
}

func (b *batch) copyPending(to *wire.Copy, e *entry) {
	it, placed := e.item, e.stream != nil
	record, envelope := &it.record, &it.envelope
	line := it.id
	if placed && e.Reason != order.Conflict {
		line = ident.Line(it.stream, b.in.consumer.Rules.Line(e.Producer))
	}
	to.Row(25)
	to.UUID(e.id)
	to.UUIDIf(it.stream, placed)
	to.UUIDIf(line, placed)
	to.Int8If(e.Turn, e.Reason.Blocks())
	to.Int8If(envelope.Sequence.Value, envelope.Sequence.Valid)
	to.Time(e.RetryAt)
	to.Time(it.receivedAt)
	to.Time(record.Timestamp)
	to.Int8(record.Offset)
	to.Int4(record.Partition)
	to.Int4(b.in.id)
	to.Int4(int32(e.Attempts))
	to.Int4(int32(envelope.Version))
	to.Int4(int32(recordSize(record)))
	to.Text(string(e.Outcome))
	to.Text(string(e.Reason))
	for _, text := range [...]string{e.Detail, envelope.ID, envelope.Type, envelope.Key, envelope.Producer} {
		to.TextIf(text, text != "")
	}
	to.Text(record.Topic)
	to.Bytes(record.Key)
	if len(record.Headers) == 0 {
		to.Null()
	} else {
		headers := wire.NewArray(pgtype.ByteaOID)
		for _, header := range record.Headers {
			headers.Text(header.Key)
			headers.Bytes(header.Value)
		}
		to.Bytes(headers.Encode())
	}
	to.Bytes(record.Value)
}

// logUnsettled tells of the first few events that the batch has parked or will
// retry. Their details stay in the database, as they may quote a payload.
func (b *batch) logUnsettled() {
	const most = 5
	count := len(b.troubled)
	for _, e := range b.troubled[:min(count, most)] {
		if e.item != nil {
			b.in.log.Warn("an event is "+string(e.Outcome), "reason", e.Reason, "attempts", e.Attempts,
				"event_id", e.item.envelope.ID, "key", e.item.envelope.Key,
				"topic", e.item.record.Topic, "partition", e.item.record.Partition, "offset", e.item.record.Offset)
		}
	}
	if count > most {
		b.in.log.Warn("more events are parked or retrying; see holdfast status", "count", count-most)
	}
}
