package inbox

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/wire"
)

// stream is a row of holdfast.stream, locked by the batch if it exists.
type stream struct {
	order.Stream
	id        ident.ID
	firstItem int
	address   wire.TID
	exists    bool
	touched   bool
	recalled  bool // by an item that comes from the database
	// highest is the highest number among its new events so far.
	highest int64
	// window is how many of each line's stored events are loaded.
	window int
	// starved is a line whose next event's bytes didn't fit. The next transaction loads it first.
	starved *string
	was     streamRow
	listed  folding // its last in batch.folded
}

// streamRow is the part of a stream's row that changes.
type streamRow struct {
	position, top     int64
	waiting, owned    bool
	owner, contenders string
	due               time.Time
}

// continueWithin is how long a lane has to continue a long release, before other
// instances take its stream for due.
const continueWithin = 3 * time.Second

func (b *batch) rowOf(s *stream) streamRow {
	row := streamRow{position: s.Position, owned: s.Owned, owner: s.Owner, due: s.Due}
	for _, line := range s.Lines {
		if !line.Waiting() {
			continue
		}
		row.waiting, row.top = true, max(row.top, line.Top)
		if !s.Owned {
			row.contenders += line.Producer + "\x00"
		}
	}
	if s.Due.Equal(b.now) {
		row.due = b.now.Add(continueWithin)
	}
	return row
}

func (b *batch) streamOf(it *Item, at int) *stream {
	s := b.streams[it.stream]
	if s == nil {
		b.opened = append(b.opened, stream{Stream: b.in.consumer.Rules.NewStream(), id: it.stream, firstItem: at, highest: -1})
		s = &b.opened[len(b.opened)-1]
		s.was.position, b.streams[it.stream] = s.Position, s
	}
	if it.stored != nil {
		s.recalled, b.anyStored = true, true
	}
	return s
}

// lockStreams locks and reads the batch's streams. One that has no row yet is
// guarded by its insert instead: of two transactions that start it, one collides.
func (b *batch) lockStreams() {
	ids := make([]ident.ID, 0, len(b.streams))
	for i := range b.opened {
		// An independent event has a row only while it is unsettled.
		if s := &b.opened[i]; b.in.consumer.Rules.Contract != order.Independent || s.recalled || b.collided {
			ids = append(ids, s.id)
		}
	}
	if len(ids) == 0 {
		return
	}
	b.session.Query(`
		select id, ctid, position, floor, top, due_at, owner, contenders
		from holdfast.stream where id = any ($1) order by id for update`,
		func(row [][]byte) {
			s := b.streams[ident.ID(row[0])]
			s.exists, s.address = true, wire.ToTID(row[1])
			s.was = streamRow{
				position: wire.ToInt8(row[2]), top: wire.ToInt8(row[4]), waiting: row[4] != nil, due: wire.ToTime(row[5]),
				owner: string(row[6]), owned: row[6] != nil, contenders: string(row[7]),
			}
			s.Stream = order.Stream{
				Position: s.was.position, Floor: wire.ToInt8(row[3]), Owner: s.was.owner, Owned: s.was.owned, Due: s.was.due,
			}
			if !s.was.waiting {
				return
			}
			b.anyStored = true
			producers := []string{s.Owner}
			if !s.Owned {
				producers = strings.Split(strings.TrimSuffix(s.was.contenders, "\x00"), "\x00")
			}
			for _, producer := range producers {
				s.Lines = append(s.Lines, order.StoredLine(producer, s.was.top))
			}
		}, idArray(ids))
}

func (row streamRow) appendTo(columns []*wire.Array) {
	columns[1].Int8(row.position)
	columns[2].Int8If(row.top, row.waiting)
	columns[3].Time(row.due)
	columns[4].TextIf(row.owner, row.owned)
	columns[5].TextIf(row.contenders, row.contenders != "")
}

func (b *batch) writeStreams() {
	rules := b.in.consumer.Rules
	changing := []uint32{pgtype.Int8OID, pgtype.Int8OID, pgtype.TimestamptzOID, pgtype.TextOID, pgtype.ByteaOID}
	updates := wire.NewArrays(slices.Concat([]uint32{pgtype.TIDOID}, changing)...)
	inserts := wire.NewArrays(slices.Concat([]uint32{pgtype.UUIDOID}, changing, []uint32{pgtype.TextOID, pgtype.TextOID})...)
	var finished []ident.ID
	var started []*stream
	moves := make([]move, 0, len(b.touched))
	for _, s := range b.touched {
		row, moved := b.rowOf(s), s.was
		moved.position = row.position
		switch {
		case rules.Contract == order.Independent && !row.waiting:
			if s.exists {
				finished = append(finished, s.id)
			}
		case row == s.was:
		case !s.exists:
			started = append(started, s)
		case row == moved:
			moves = append(moves, move{s.address, row.position})
		default:
			updates[0].TID(s.address)
			row.appendTo(updates)
		}
		for _, line := range s.Evicted {
			id := ident.Line(s.id, line.Producer)
			b.session.Exec(`
				update holdfast.pending
				set turn = null, retry_at = null, request = null, state = 'parked', reason = 'foreign_producer', detail = $2
				where line = $1`, id[:], wire.Text(order.ForeignDetail(s.Owner)))
		}
	}
	for _, s := range ident.Sorted(started, func(s **stream) *ident.ID { return &(*s).id }) {
		first := &b.items[s.firstItem].envelope
		key, producer := rules.Stream(first.Key, first.Producer)
		inserts[0].UUID(s.id)
		b.rowOf(s).appendTo(inserts)
		inserts[6].Text(key)
		inserts[7].Text(producer)
	}
	b.writeMoves(moves)
	if len(finished) > 0 {
		b.session.Exec(`delete from holdfast.stream where id = any ($1)`, idArray(finished))
	}
	if !updates[0].Empty() {
		b.session.Exec(`
			update holdfast.stream s
			set position = u.position, top = u.top, due_at = u.due_at, owner = u.owner, contenders = u.contenders
			from (select unnest($1::tid[]) address, unnest($2::int8[]) as position, unnest($3::int8[]) top,
			             unnest($4::timestamptz[]) due_at, unnest($5::text[]) as owner, unnest($6::bytea[]) contenders) u
			where s.ctid = u.address`, wire.Encode(updates...)...)
	}
	if !inserts[0].Empty() {
		b.session.Exec(`
			insert into holdfast.stream (id, position, top, due_at, owner, contenders, key, producer, consumer, floor)
			select unnest($1::uuid[]), unnest($2::int8[]), unnest($3::int8[]), unnest($4::timestamptz[]),
			       unnest($5::text[]), unnest($6::bytea[]), unnest($7::text[]), unnest($8::text[]), $9::int4, $10::int8`,
			append(wire.Encode(inserts...), wire.Int4(b.in.id), wire.Int8(rules.NewStream().Floor))...)
	}
}

// move is the usual change to a stream: nothing but its position.
type move struct {
	address  wire.TID
	position int64
}

func (b *batch) writeMoves(moves []move) {
	if len(moves) == 0 {
		return
	}
	slices.SortFunc(moves, func(a, b move) int { return cmp.Compare(a.address, b.address) })
	columns := wire.NewArrays(pgtype.TIDOID, pgtype.Int8OID)
	for _, m := range moves {
		columns[0].TID(m.address)
		columns[1].Int8(m.position)
	}
	b.session.Exec(`
		update holdfast.stream s set position = u.position
		from (select unnest($1::tid[]) address, unnest($2::int8[]) as position) u where s.ctid = u.address`, wire.Encode(columns...)...)
}

// result describes the committed batch.
func (b *batch) result() Result {
	result := Result{Done: b.turn, fates: make([]int8, b.turn)}
	for i := range result.fates {
		result.fates[i] = int8(fateOf(b.entries[i].Outcome, b.entries[i].Reason))
	}
	for _, s := range b.touched {
		switch wait := s.Due.Sub(b.now); {
		case s.Due.IsZero(), s.Due.Equal(s.was.due):
		case wait == 0:
			again := wakeItem(s.id, b.rowOf(s).due)
			again.route, again.stored.starved = b.items[s.firstItem].route, s.starved
			if b.caution.runs > 0 {
				again.stored.caution = caution{limit: b.caution.limit, runs: b.caution.runs - 1}
			}
			result.Again = append(result.Again, again)
		case result.NextDue == 0 || wait < result.NextDue:
			result.NextDue = wait
		}
	}
	return result
}
