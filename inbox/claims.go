package inbox

import (
	"fmt"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/wire"
)

// The inbox's unique index decides who has an id. Looking ids up first only spares
// the rollback that a known id would cause, so it is skipped where one is unlikely.

// claim is what an entry needs in the inbox.
type claim uint8

const (
	claimed     claim = iota // it has its row, or needs none
	fresh                    // a row for its id
	reclaimed                // the row of a discarded event
	conflicting              // a row for its content, since its id has another
	forced                   // it has its row, and runs outside the order
)

// known is an inbox row. The zero value is a discarded event's.
type known struct {
	fingerprint event.Fingerprint
	taken       bool
}

// seemsNew reports whether the event's number lies beyond all that its stream has seen.
func (b *batch) seemsNew(e *entry) bool {
	return !b.wary && len(b.items) > smallBatch && b.numbered && e.stream != nil &&
		e.Sequence > e.stream.Position && (!e.stream.was.waiting || e.Turn > e.stream.was.top)
}

// claim marks the duplicates and conflicts among the batch's records.
func (b *batch) claim() error {
	var ids []ident.ID
	for i := range b.items {
		if e := &b.entries[i]; !b.seemsNew(e) && e.needsClaim() {
			ids = append(ids, e.id)
		}
	}
	if clear(b.known); b.known == nil {
		b.known = make(map[ident.ID]known, len(b.items))
	}
	rows := b.known
	if err := b.lookUp(ids, rows); err != nil {
		return err
	}

	// Content that differs from its id's has a row of its own, if it was seen before.
	var differing []*entry
	ids = ids[:0]
	for i := range b.items {
		e := &b.entries[i]
		if !e.needsClaim() {
			continue
		}
		switch row, found := rows[e.id]; {
		case !found:
			e.claim, rows[e.id] = fresh, known{e.item.fingerprint, true}
		case row == known{e.item.fingerprint, true}:
			e.Outcome = order.Duplicate
		default:
			differing, ids = append(differing, e), append(ids, ident.Variant(e.id, e.item.fingerprint))
		}
	}
	if err := b.lookUp(ids, rows); err != nil {
		return err
	}
	for _, e := range differing {
		content, variant := known{e.item.fingerprint, true}, ident.Variant(e.id, e.item.fingerprint)
		switch {
		case rows[variant].taken, rows[e.id] == content:
			e.Outcome = order.Duplicate
		case !rows[e.id].taken:
			e.claim, rows[e.id] = reclaimed, content
		default:
			e.claim, e.id, rows[variant] = conflicting, variant, content
			e.Park(order.Conflict, fmt.Sprintf("event id %q came before with other content; the first copy stands", e.item.envelope.ID))
		}
	}
	return nil
}

// needsClaim is false for a due stream, and for a recalled record unless it has
// only now become readable.
func (e *entry) needsClaim() bool {
	return e.item.stored == nil || e.item.recalled() && e.Outcome != order.Duplicate && e.id != e.item.stored.row
}

func (b *batch) lookUp(ids []ident.ID, into map[ident.ID]known) error {
	if len(ids) > 0 {
		b.session.Query(`select id, fingerprint from holdfast.inbox where id = any ($1)`, func(row [][]byte) {
			var found known
			found.taken = copy(found.fingerprint[:], row[1]) > 0
			into[ident.ID(row[0])] = found
		}, idArray(ids))
	}
	return b.session.Flush()
}

// writeClaims writes the inbox rows, in one order for all transactions so that
// rivals wait for each other without deadlock.
func (b *batch) writeClaims() {
	// Encoding the rows in the batch's order, and sorting only their places, reads memory in order.
	type encoded struct {
		id       ident.ID
		from, to int32
	}
	rows := &b.claims
	claims := make([]encoded, 0, b.turn)
	var discarded []ident.ID
	for i := range b.entries[:b.turn] {
		e := &b.entries[i]
		if e.claim == reclaimed {
			discarded = append(discarded, e.id)
		}
		if e.claim != claimed && e.claim != forced {
			from := rows.Len()
			b.copyClaim(rows, e)
			claims = append(claims, encoded{e.id, int32(from), int32(rows.Len())})
		}
	}
	if len(discarded) > 0 {
		b.session.Exec(`delete from holdfast.inbox where id = any ($1) and fingerprint is null`, idArray(discarded))
	}
	data, claims := rows.Take(), ident.Sorted(claims, func(c *encoded) *ident.ID { return &c.id })
	b.session.Copy(`holdfast.inbox (id, fingerprint, stream, sequence, received_at, "offset", partition, consumer, topic)`,
		len(claims), func(to *wire.Copy, i int) { to.Encoded(data[claims[i].from:claims[i].to]) })
}

func (b *batch) copyClaim(to *wire.Copy, e *entry) {
	it := e.item
	to.Row(9)
	to.UUID(e.id)
	to.UUID(it.fingerprint)
	to.UUIDIf(it.stream, e.stream != nil)
	to.Int8If(e.Sequence, b.numbered && (e.Outcome != order.Parked || e.Reason.Blocks()))
	to.Time(it.receivedAt)
	to.Int8(it.record.Offset)
	to.Int4(it.record.Partition)
	to.Int4(b.in.id)
	to.Text(it.record.Topic)
	// Kafka gives -1 for a record without a timestamp.
	if at := it.record.Timestamp; it.stored == nil && at.Unix() > 0 && (b.oldest.IsZero() || at.Before(b.oldest)) {
		b.oldest = at
	}
}
