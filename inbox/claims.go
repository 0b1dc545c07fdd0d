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

// known is what the inbox has under an id. A discarded event's row exists, but is not taken.
type known struct {
	fingerprint   event.Fingerprint
	exists, taken bool
}

func (it *Item) content() known { return known{it.fingerprint, true, true} }

// seemsNew reports whether the event's number lies beyond all that its stream has seen.
func (b *batch) seemsNew(e *entry) bool {
	return !b.wary && len(b.items) > smallBatch && b.numbered && e.stream != nil &&
		e.Sequence > e.stream.Position && (!e.stream.was.waiting || e.Turn > e.stream.was.top)
}

// claim marks the duplicates and conflicts among the batch's records.
func (b *batch) claim() error {
	// rows follows only the ids that may be stored, or may be in the batch twice.
	if clear(b.known); b.known == nil {
		b.known = map[ident.ID]known{}
	}
	rows := b.known
	var ids []ident.ID
	for i := range b.items {
		switch e := &b.entries[i]; {
		case !e.needsClaim():
		case !b.seemsNew(e):
			ids, rows[e.id] = append(ids, e.id), known{}
		case e.Sequence <= e.stream.highest:
			rows[e.id] = known{}
		default:
			e.stream.highest = e.Sequence
		}
	}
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
		switch row, followed := rows[e.id]; {
		case !followed:
			e.claim = fresh
		case !row.exists:
			e.claim, rows[e.id] = fresh, e.item.content()
		case row == e.item.content():
			e.Outcome = order.Duplicate
		default:
			differing, ids = append(differing, e), append(ids, ident.Variant(e.id, e.item.fingerprint))
		}
	}
	if err := b.lookUp(ids, rows); err != nil {
		return err
	}
	for _, e := range differing {
		content, variant := e.item.content(), ident.Variant(e.id, e.item.fingerprint)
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
	return e.delivered || !e.wake && e.Outcome != order.Duplicate && e.id != e.item.stored.row
}

func (b *batch) lookUp(ids []ident.ID, into map[ident.ID]known) error {
	if len(ids) > 0 {
		b.session.Query(`select id, fingerprint from holdfast.inbox where id = any ($1)`, func(row [][]byte) {
			found := known{exists: true}
			found.taken = copy(found.fingerprint[:], row[1]) > 0
			into[ident.ID(row[0])] = found
		}, idArray(ids))
	}
	return b.session.Flush()
}

// claimRow is an inbox row to be. It has what is needed of the entry, which is far away once rows are sorted.
type claimRow struct {
	id               ident.ID
	sequence         int64
	item             int32
	placed, numbered bool
}

// writeClaims writes the inbox rows, in one order for all transactions so that
// rivals wait for each other without deadlock.
func (b *batch) writeClaims() {
	rows := make([]claimRow, 0, b.turn)
	var discarded []ident.ID
	for i := range b.entries[:b.turn] {
		e := &b.entries[i]
		if e.claim == reclaimed {
			discarded = append(discarded, e.id)
		}
		if e.isNew() {
			rows = append(rows, claimRow{e.id, e.Sequence, int32(i), e.stream != nil, b.numbered && (e.Outcome != order.Parked || e.Reason.Blocks())})
		}
	}
	if len(discarded) > 0 {
		b.session.Exec(`delete from holdfast.inbox where id = any ($1) and fingerprint is null`, idArray(discarded))
	}
	rows = ident.Sorted(rows, func(r *claimRow) *ident.ID { return &r.id })
	b.session.Copy(`holdfast.inbox (id, fingerprint, stream, sequence, received_at, "offset", partition, consumer, topic)`,
		len(rows), func(to *wire.Copy, i int) {
			b.warmClaims(rows, i)
			b.copyClaim(to, &rows[i])
		})
}

// isNew reports whether the entry gets an inbox row.
func (e *entry) isNew() bool { return e.claim != claimed && e.claim != forced }

func (b *batch) copyClaim(to *wire.Copy, row *claimRow) {
	it := b.items[row.item]
	to.Row(9)
	to.UUID(row.id)
	to.UUID(it.fingerprint)
	to.UUIDIf(it.stream, row.placed)
	to.Int8If(row.sequence, row.numbered)
	to.Time(it.receivedAt)
	to.Int8(it.record.Offset)
	to.Int4(it.record.Partition)
	to.Int4(b.in.id)
	to.Text(it.record.Topic)
}
