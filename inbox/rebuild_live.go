package inbox

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// liveState is what the live consumer has made of an event of its rebuild.
type liveState uint8

const (
	liveOwes      liveState = iota // it has not read the event, or has not settled it
	liveSettled                    // also if it did so too long ago to remember, or started past it
	liveWithdrawn                  // an operator skipped or discarded it
)

// liveStateSQL asks in one statement, since the live consumer moves events between these
// tables meanwhile. An event is known by its id and content, or else by its place in Kafka.
// A fetched event has no such place. Kafka may use an offset again, so the record's time
// must agree too, and a resume point speaks only of the topic that it is in.
const liveStateSQL = `
select u.n, case
    when exists (select from holdfast.pending p join holdfast.inbox i on i.id = p.id
                 where p.id = u.id and (decided.ran is not true or ` + sameContentSQL + `))
      or exists (select from holdfast.pending p join holdfast.inbox i on i.id = p.id where p.line = u.id and ` + sameContentSQL + `)
      or exists (select from holdfast.pending p where stream is null and consumer = $1 and ` + samePlaceSQL + `)
      or decided.bequeathed then 0
    when decided.bequeathed is not null then 2
    when decided.ran
      or exists (select from holdfast.inbox where id = u.id and fingerprint is not null
                   and (fingerprint = u.fingerprint or (topic, partition, "offset") = (u.topic, u.partition, u."offset")))
      or exists (select from holdfast.resume r
                 where (consumer, topic, partition) = ($1, u.topic, u.partition) and "offset" > u."offset" and not exists (
                     select from holdfast.resume where (consumer, topic, partition) = ($2, r.topic, r.partition)
                       and (topic_id is distinct from r.topic_id or renewed_at >= u.received_at))) then 1
    else 0 end
from unnest($3::uuid[], $4::uuid[], $5::text[], $6::int4[], $7::int8[], $8::timestamptz[], $9::timestamptz[])
     with ordinality u(id, fingerprint, topic, partition, "offset", record_time, received_at, n),
lateral (
    select bool_and(verb = 'bequeath') filter (where verb not in ('force', 'settled')) as bequeathed,
           bool_or(verb in ('force', 'settled')) as ran from (
        select verb from holdfast.decision p where first_copy = u.id and (fingerprint = u.fingerprint or ` + samePlaceSQL + `)
        union all
        select verb from holdfast.decision p where first_copy is null and consumer = $1 and ` + samePlaceSQL + `) d) decided`

const (
	samePlaceSQL   = `((p.topic, p.partition, p."offset") = (u.topic, u.partition, u."offset") and p.record_time is not distinct from u.record_time)`
	sameContentSQL = `(i.fingerprint = u.fingerprint or ` + samePlaceSQL + `)`
)

// sighting is what a rebuild knows of an event, for the live consumer to recognise it by.
type sighting struct {
	EventID     string
	Fingerprint event.Fingerprint
	Topic       string
	Partition   int32
	Offset      int64
	RecordTime  time.Time
	ReceivedAt  time.Time
}

// queueLiveStates asks about some events. The answers are there once the session is flushed.
func queueLiveStates(s *sqltx.Session, live, rebuild int32, events []sighting) []liveState {
	type asked struct {
		id ident.ID
		at int
	}
	all, states := make([]asked, len(events)), make([]liveState, len(events))
	for i, e := range events {
		all[i] = asked{ident.Event(live, e.EventID), i}
	}
	all = ident.Sorted(all, func(a *asked) *ident.ID { return &a.id })
	columns := wire.NewArrays(pgtype.UUIDOID, pgtype.UUIDOID, pgtype.TextOID, pgtype.Int4OID, pgtype.Int8OID,
		pgtype.TimestamptzOID, pgtype.TimestamptzOID)
	for _, a := range all {
		e := &events[a.at]
		columns[0].UUID(a.id)
		columns[1].UUID(e.Fingerprint)
		columns[2].TextIf(e.Topic, e.Topic != "")
		columns[3].Int4(e.Partition)
		columns[4].Int8(e.Offset)
		columns[5].Time(e.RecordTime)
		columns[6].Time(e.ReceivedAt)
	}
	if len(all) > 0 {
		s.Query(liveStateSQL, func(row [][]byte) { states[all[wire.ToInt8(row[0])-1].at] = liveState(wire.ToInt4(row[1])) },
			append([][]byte{wire.Int4(live), wire.Int4(rebuild)}, wire.Encode(columns...)...)...)
	}
	return states
}

// askLive finds out what the live consumer has made of the batch's events. A swap needs all
// that it has read to be read here too, so afterwards only events that wait can be its.
func (b *batch) askLive() error {
	if b.in.live.ID == 0 {
		return nil
	}
	var entries []*entry
	var events []sighting
	if !b.swapped {
		entries, events = make([]*entry, 0, len(b.entries)), make([]sighting, 0, len(b.entries))
	}
	for i := range b.entries {
		e := &b.entries[i]
		if e.item == nil || e.wake || e.stream == nil || e.Outcome == order.Duplicate || b.swapped && e.delivered && !e.stream.was.waiting {
			continue
		}
		record := &e.item.record
		entries = append(entries, e)
		events = append(events, sighting{
			e.item.envelope.ID, e.item.fingerprint, record.Topic, record.Partition, record.Offset, record.Timestamp, e.item.receivedAt,
		})
	}
	states := queueLiveStates(b.session, b.in.live.ID, b.in.id, events)
	err := b.session.Flush()
	for i, e := range entries {
		// After the swap nobody repeats decisions, so a withdrawn event that is fetched only now must not wait.
		if e.live = states[i]; b.swapped && e.delivered && e.live == liveWithdrawn {
			e.claim, e.Status = claimed, order.Status{Outcome: order.Duplicate}
		}
	}
	return err
}

// awaitsLive reports whether a rebuild may not run an event yet.
func (b *batch) awaitsLive(e *entry) bool {
	return b.in.live.ID != 0 && !b.swapped && e.live != liveSettled
}

// askLiveAfter is short for an event that the live consumer is just about to settle, and
// grows for one that is stuck there.
func askLiveAfter(it *Item) time.Duration {
	return min(max(time.Since(it.receivedAt)/4, 100*time.Millisecond), time.Minute)
}
