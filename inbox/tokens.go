package inbox

import (
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/wire"
)

// tokens are the idempotency keys in a batch's payloads.
type tokens struct {
	used  map[ident.ID]bool // has an entry for each that was looked up
	fresh []ident.ID
}

// loadTokens decodes the payloads that may yet run, and returns their idempotency keys,
// so that one query can look them all up.
func (b *batch) loadTokens() (ids []ident.ID) {
	defer b.current.Store(b.current.Load())
	bindings := make([]run, len(b.entries))
	for i := 0; i < len(b.entries) && b.ctx.Err() == nil; i++ {
		e := &b.entries[i]
		if _, hung := b.hungBinding(e); hung || e.Outcome == order.Applied || !b.mayRun(e) || !e.handler.Tokens {
			continue
		}
		// Its stream's position at its turn isn't known yet, so a timeout is blamed on any.
		bindings[i] = run{b.blameFor(e), circumstances{e.id, e.Attempts, anyPosition}}
		b.current.Store(&bindings[i])
		if b.bind(e) == nil && e.call.Token() != "" { // an error comes up again in the event's turn
			ids = append(ids, ident.Token(b.in.id, e.item.envelope.Key, e.call.Token()))
		}
	}
	return ids
}

// blameFor returns the item that keeps the failure if an event hangs before its turn.
func (b *batch) blameFor(e *entry) int {
	if e.row != nil {
		return e.stream.firstItem
	}
	return e.Ref
}

func (b *batch) hungBinding(e *entry) (order.Result, bool) {
	return b.items[b.blameFor(e)].failure(circumstances{e.id, e.Attempts, anyPosition})
}

func (b *batch) lookUpTokens(ids []ident.ID) error {
	if len(ids) == 0 {
		return nil
	}
	if b.tokens.used == nil {
		b.tokens.used = make(map[ident.ID]bool, len(ids))
	}
	for _, id := range ids {
		b.tokens.used[id] = false
	}
	b.session.Query(`select id from holdfast.token where id = any ($1)`,
		func(row [][]byte) { b.tokens.used[ident.ID(row[0])] = true }, idArray(ids))
	return b.session.Flush()
}

// token returns the event's unused idempotency key, if any, or reports that it was used.
func (b *batch) token(e *entry) (fresh *ident.ID, repeat bool) {
	if e.call.Token() == "" {
		return nil, false
	}
	id := ident.Token(b.in.id, e.item.envelope.Key, e.call.Token())
	if _, known := b.tokens.used[id]; !known {
		ids := []ident.ID{id}
		if b.tokens.used == nil && !b.caution.isolated() { // decoding a payload may be what kills
			ids = append(ids, b.loadTokens()...)
		}
		_ = b.lookUpTokens(ids) // the session keeps the error
	}
	if b.tokens.used[id] {
		return nil, true
	}
	return new(id), false
}

func (b *batch) remember(token *ident.ID) {
	if token != nil {
		b.tokens.used[*token] = true
		b.tokens.fresh = append(b.tokens.fresh, *token)
	}
}

func (b *batch) writeTokens() {
	b.tokens.fresh = ident.Sorted(b.tokens.fresh, ident.Itself)
	b.session.Copy("holdfast.token (id, consumer)", len(b.tokens.fresh), func(to *wire.Copy, i int) {
		to.Row(2)
		to.UUID(b.tokens.fresh[i])
		to.Int4(b.in.id)
	})
}

// idArray sorts ids, which suits both index scans and locks, and encodes them.
func idArray(ids []ident.ID) []byte {
	array := wire.NewArray(pgtype.UUIDOID)
	for _, id := range ident.Sorted(ids, ident.Itself) {
		array.UUID(id)
	}
	return array.Encode()
}
