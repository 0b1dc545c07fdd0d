package inbox

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/spec"
	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// maxDue caps each kind of work that one call of Due returns.
const maxDue = 4096

// Work is what is due without a new record: retries, releases that were cut short,
// operators' requests, and events that this instance has learned to handle.
type Work struct {
	Items []*Item
	// Next is the time until more is due, or 0 if nothing is scheduled.
	Next time.Duration
}

func wakeItem(stream ident.ID, due time.Time) *Item {
	// Each time that a stream is due, it is another item to the suspects.
	var when event.Fingerprint
	copy(when[:], wire.Int8(due.UnixMicro()))
	return &Item{id: ident.Variant(stream, when), stream: stream, route: routeOf(stream), stored: &stored{wake: true}}
}

// surveySQL is what an idle consumer asks. It lists the kinds of events that
// nobody could handle by skipping through their index.
const surveySQL = `
with recursive unknown as (
    select '' as type, 0 as version, false as found
    union all
    select next.type, next.version, true from unknown, lateral (
        select type, version from holdfast.pending
        where consumer = $3 and reason in ('unknown_type', 'unknown_version') and (type, version) > (unknown.type, unknown.version)
        order by type, version limit 1) next)
select ` + intactSQL + `, now(),
       (select min(due_at) from holdfast.stream where consumer = $3 and due_at is not null),
       exists (select from holdfast.pending where consumer = $3 and request in ('recall', 'force')),
       array(select type from unknown where found), array(select version from unknown where found)`

// Due returns the work that is due. Every instance should ask about once a second:
// work belongs to no instance, and doing it twice is harmless. It also notices a
// database that went back in time under an idle consumer.
func (in *Inbox) Due(ctx context.Context) (work Work, err error) {
	var state runState
	var intact, recalled bool
	var now, earliest time.Time
	var learned []spec.Kind
	err = in.exchange(ctx, func(s *sqltx.Session) {
		s.Query(surveySQL, func(row [][]byte) {
			intact, recalled = wire.ToBool(row[0]), wire.ToBool(row[3])
			now, earliest = wire.ToTime(row[1]), wire.ToTime(row[2])
			versions := wire.Elements(row[5])
			for i, name := range wire.Elements(row[4]) {
				if kind := (spec.Kind{Type: string(name), Version: int(wire.ToInt4(versions[i]))}); in.consumer.Knows(kind) {
					learned = append(learned, kind)
				}
			}
		}, in.counters(wire.Int4(in.id))...)
		in.queueRunState(s, &state)
	})
	const missingTable, missingSchema = "42P01", "3F000"
	switch code := fault.Code(err); {
	case code == missingTable, code == missingSchema, err == nil && !intact:
		return work, errWentBack
	case err != nil:
		return work, err
	case state.err() != nil:
		return work, state.err()
	case earliest.After(now):
		work.Next, earliest = earliest.Sub(now), time.Time{}
	}
	if earliest.IsZero() && !recalled && len(learned) == 0 {
		return work, nil
	}
	work.Items, err = in.dueItems(ctx, learned)
	return work, err
}

func (in *Inbox) dueItems(ctx context.Context, learned []spec.Kind) (items []*Item, err error) {
	recalled := map[ident.ID]*storedRecord{}
	consumer, limit := wire.Int4(in.id), wire.Int8(maxDue)
	wake := func(row [][]byte) { items = append(items, wakeItem(ident.ID(row[0]), wire.ToTime(row[1]))) }
	err = in.exchange(ctx, func(s *sqltx.Session) {
		s.Query(`select id, due_at from holdfast.stream where consumer = $1 and due_at <= now() order by due_at limit $2`,
			wake, consumer, limit)
		for _, kind := range learned {
			// Only an event at the front of its line can move; the others have their turn later.
			s.Query(`
				select stream, received_at from holdfast.pending p
				where consumer = $1 and reason in ('unknown_type', 'unknown_version') and type = $3 and version = $4
				  and not exists (select from holdfast.pending where line = p.line and turn < p.turn)
				limit $2`, wake, consumer, limit, wire.Text(kind.Type), wire.Int4(int32(kind.Version)))
		}
		s.Query(`
			select id, topic, partition, "offset", record_time, received_at, record_key, headers, value
			from (select *, sum(size) over (rows unbounded preceding) - size as before
			      from (select * from holdfast.pending where consumer = $1 and request in ('recall', 'force')
			            order by received_at, "offset" limit $2) p) p
			where before < $3`,
			func(row [][]byte) {
				id := ident.ID(row[0])
				recalled[id] = readRecord(row[1:])
				items = append(items, &Item{stored: &stored{row: id}})
			}, consumer, limit, wire.Int8(maxStoredBytes))
	})
	for i := 0; i < len(items) && err == nil; i++ {
		if from := items[i].stored; items[i].recalled() {
			if items[i], err = in.decodeRecord(ctx, recalled[from.row]); err == nil {
				items[i].stored = from
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return items, nil
}
