package inbox

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/spec"
	"github.com/holdfast/holdfast/internal/wire"
)

// maxStoredBytes caps the stored records that one transaction loads.
const maxStoredBytes = 8 << 20

// windowSQL loads the first events of some lines. Past the cap it leaves out their bytes.
const windowSQL = `
select n, id, turn, sequence, producer, type, version, state, reason, detail, attempts, retry_at, request,
       fits, topic, partition, "offset", record_time, received_at,
       case when fits then record_key end, case when fits then headers end, case when fits then value end
from (select w.n, p.*, sum(p.size) over (rows unbounded preceding) - p.size < $3 as fits
      from unnest($1::uuid[], $2::int8[]) with ordinality w(line, size, n),
      lateral (select * from holdfast.pending where line = w.line and turn is not null order by turn limit w.size) p
) p`

type loadingLine struct {
	*order.Line
	stream *stream
	refs   []int
}

// loadLines queues the reads of stored events that this batch may release or
// clash with. Most waiting streams need none: their new events just join the end.
// The function that it returns finishes the job, once the session has been flushed.
func (b *batch) loadLines() (finish func() error) {
	var lines []loadingLine
	windows := wire.NewArrays(pgtype.UUIDOID, pgtype.Int8OID)
	for _, s := range b.chooseWindows() {
		if at := slices.IndexFunc(s.Lines, func(l *order.Line) bool { return s.starved != nil && l.Producer == *s.starved }); at > 0 {
			s.Lines[0], s.Lines[at] = s.Lines[at], s.Lines[0]
		}
		for _, line := range s.Lines {
			lines = append(lines, loadingLine{Line: line, stream: s})
			windows[0].UUID(ident.Line(s.id, line.Producer))
			windows[1].Int8(int64(s.window))
		}
	}
	var loaded []entry
	if len(lines) > 0 {
		b.session.Query(windowSQL, func(row [][]byte) {
			line, ref := &lines[wire.ToInt8(row[0])-1], len(b.items)+len(loaded)
			line.refs = append(line.refs, ref)
			loaded = append(loaded, storedEntry(ref, line.stream, row))
		}, append(wire.Encode(windows...), wire.Int8(maxStoredBytes))...)
		b.loadClaimedTurns()
	}
	return func() error {
		b.entries = append(b.entries, loaded...)
		for _, line := range lines {
			for _, ref := range line.refs {
				line.Events = append(line.Events, &b.entries[ref].Event)
				line.Horizon = b.entries[ref].Turn + 1
			}
			line.Partial = len(line.refs) == line.stream.window && line.Horizon <= line.Top
		}
		return b.decodeStored()
	}
}

// amongStored reports whether a new event's place is not behind all of its stream's stored events.
func (b *batch) amongStored(e *entry) bool {
	s := e.stream
	return s != nil && s.was.waiting && b.numbered && e.Sequence > s.Position && e.Turn <= s.was.top
}

// chooseWindows picks the streams to load. Those that may move share the batch's room.
func (b *batch) chooseWindows() (chosen []*stream) {
	moving := 0
	if !b.anyStored {
		return nil
	}
	for i := range b.items {
		e := &b.entries[i]
		s, window := e.stream, 0
		switch {
		case s == nil || !s.exists:
		case e.wake:
			window, s.starved = wakeWeight, e.item.stored.starved
		case b.amongStored(e) && e.Turn-1 <= s.Position:
			window = wakeWeight
		case b.amongStored(e):
			window = 1
		}
		if window == 0 || window <= s.window {
			continue
		}
		if s.window == 0 {
			chosen = append(chosen, s)
		}
		if s.window = window; window > 1 {
			moving++
		}
	}
	for _, s := range chosen {
		if s.window > 1 {
			s.window = max(b.limit/moving, 2)
		}
	}
	return chosen
}

// loadClaimedTurns asks which of the new events' turns are taken beyond the windows.
func (b *batch) loadClaimedTurns() {
	type wanted struct {
		line *order.Line
		turn int64
	}
	var turns []wanted
	columns := wire.NewArrays(pgtype.UUIDOID, pgtype.Int8OID)
	for i := range b.items {
		e := &b.entries[i]
		if e.wake || !b.amongStored(e) {
			continue
		}
		if line := e.stream.Line(b.in.consumer.Rules.Line(e.Producer)); line != nil {
			turns = append(turns, wanted{line, e.Turn})
			columns[0].UUID(ident.Line(e.stream.id, line.Producer))
			columns[1].Int8(e.Turn)
		}
	}
	if len(turns) == 0 {
		return
	}
	b.session.Query(`
		select w.n from unnest($1::uuid[], $2::int8[]) with ordinality w(line, turn, n),
		lateral (select from holdfast.pending where line = w.line and turn = w.turn limit 1) taken`,
		func(row [][]byte) {
			taken := turns[wire.ToInt8(row[0])-1]
			if taken.line.Claimed == nil {
				taken.line.Claimed = map[int64]bool{}
			}
			taken.line.Claimed[taken.turn] = true
		}, wire.Encode(columns...)...)
}

// pendingRow is what was read of a stored event.
type pendingRow struct {
	kind   spec.Kind
	status order.Status
	record *storedRecord // nil if its bytes were left out
}

func storedEntry(ref int, s *stream, row [][]byte) entry {
	status := order.Status{
		Outcome: order.Outcome(row[7]), Reason: order.Reason(row[8]), Detail: string(row[9]),
		Attempts: int(wire.ToInt4(row[10])), RetryAt: wire.ToTime(row[11]),
	}
	e := entry{
		id: ident.ID(row[1]), stream: s,
		row: &pendingRow{kind: spec.Kind{Type: string(row[5]), Version: int(wire.ToInt4(row[6]))}, status: status},
		Event: order.Event{
			Ref: ref, Turn: wire.ToInt8(row[2]), Sequence: wire.ToInt8(row[3]), Producer: string(row[4]),
			Skip: string(row[12]) == "skip", Status: status,
		},
	}
	if wire.ToBool(row[13]) {
		e.row.record = readRecord(row[14:])
	}
	return e
}

// decodeStored decodes the stored events from their bytes: no column could keep all that they say.
func (b *batch) decodeStored() (err error) {
	for i := range b.entries[len(b.items):] {
		e := &b.entries[len(b.items)+i]
		if e.row.record == nil {
			continue
		}
		if e.item, err = b.in.decodeRecord(b.ctx, e.row.record); err != nil {
			return err
		}
		if e.item.problem == nil {
			e.row.kind, e.handler = e.item.kind(), e.item.handler
			b.listFolded(e)
		}
	}
	return nil
}
