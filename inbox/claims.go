package inbox

import (
	"fmt"
	"slices"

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
	return !b.wary && len(b.items) > smallBatch && b.in.consumer.Rules.Numbered() && e.stream != nil &&
		e.Sequence > e.stream.Position && (!e.stream.was.waiting || e.Turn > e.stream.was.top)
}

// claim marks the duplicates and conflicts among the batch's records.
func (b *batch) claim() error {
	var ids []ident.ID
	for i := range b.items {
		if e := &b.entries[i]; e.needsClaim() && !b.seemsNew(e) {
			ids = append(ids, e.id)
		}
	}
	rows := make(map[ident.ID]known, len(b.items))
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
	type sortable struct {
		id  ident.ID
		ref int32
	}
	claims := make([]sortable, 0, b.turn)
	var discarded []ident.ID
	for i := range b.entries[:b.turn] {
		switch e := &b.entries[i]; e.claim {
		case reclaimed:
			discarded = append(discarded, e.id)
			fallthrough
		case fresh, conflicting:
			claims = append(claims, sortable{e.id, int32(i)})
		case claimed, forced:
		}
	}
	if len(discarded) > 0 {
		b.session.Exec(`delete from holdfast.inbox where id = any ($1) and fingerprint is null`, idArray(discarded))
	}
	slices.SortFunc(claims, func(x, y sortable) int { return ident.Compare(x.id, y.id) })
	numbered := b.in.consumer.Rules.Numbered()
	b.session.Copy(`holdfast.inbox (id, fingerprint, stream, sequence, received_at, "offset", partition, consumer, topic)`,
		len(claims), func(to *wire.Copy, i int) {
			e := &b.entries[claims[i].ref]
			to.Row(9)
			to.UUID(e.id)
			to.UUID(e.item.fingerprint)
			to.UUIDIf(e.item.stream, e.stream != nil)
			to.Int8If(e.Sequence, numbered && (e.Outcome != order.Parked || e.Reason.Blocks()))
			to.Time(e.item.receivedAt)
			to.Int8(e.item.record.Offset)
			to.Int4(e.item.record.Partition)
			to.Int4(b.in.id)
			to.Text(e.item.record.Topic)
		})
}
