package inbox

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/wire"
)

// tokens are the idempotency keys in a batch's payloads.
type tokens struct {
	used  map[ident.ID]bool // has an entry for each that was looked up
	fresh []ident.ID
}

// loadTokens decodes the payloads that may have an idempotency key, and looks those up together.
func (b *batch) loadTokens() {
	if b.caution.isolated() { // decoding a payload may be what kills, so it waits for the event's turn
		return
	}
	var ids []ident.ID
	for i := 0; i < len(b.entries) && b.ctx.Err() == nil; i++ {
		e := &b.entries[i]
		if e.handler == nil || !e.handler.Tokens || !b.mayRun(e) {
			continue
		}
		turn := e.Ref
		if e.row != nil {
			turn = e.stream.firstItem
		}
		// Its stream's position at its turn isn't known yet, so the blame is for any.
		e.binding = run{turn, circumstances{id: e.id, attempts: e.Attempts, position: anyPosition}}
		if _, hung := b.items[turn].failure(e.binding.circumstances); hung {
			continue
		}
		b.current.Store(&e.binding)
		if b.bind(e) == nil && e.call.Token() != "" { // an error comes up again in the event's turn
			ids = append(ids, ident.Token(b.in.id, e.item.envelope.Key, e.call.Token()))
		}
	}
	b.current.Store(nil)
	b.err = b.lookUpTokens(ids)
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
		_ = b.lookUpTokens([]ident.ID{id}) // the session keeps the error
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
	slices.SortFunc(b.tokens.fresh, ident.Compare)
	b.session.Copy("holdfast.token (id, consumer)", len(b.tokens.fresh), func(to *wire.Copy, i int) {
		to.Row(2)
		to.UUID(b.tokens.fresh[i])
		to.Int4(b.in.id)
	})
}

// idArray sorts ids, which suits both index scans and locks, and encodes them.
func idArray(ids []ident.ID) []byte {
	slices.SortFunc(ids, ident.Compare)
	array := wire.NewArray(pgtype.UUIDOID)
	for _, id := range ids {
		array.UUID(id)
	}
	return array.Encode()
}
