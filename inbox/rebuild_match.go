package inbox

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/holdfast/holdfast/event"
)

// Two consumers' events are matched here and not in a join: the tables fill within seconds,
// and PostgreSQL, which then takes them for empty, would compare each row with all others.

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// sighted is a row of holdfast.pending, or with a zero id of holdfast.decision.
type sighted struct {
	id [16]byte
	sighting
}

func selectSighted(ctx context.Context, db querier, sql string, args ...any) (all []sighted, err error) {
	var e sighted
	// This mode keeps no plan, which might be from when the tables were empty.
	rows, _ := db.Query(ctx, sql, append([]any{pgx.QueryExecModeCacheDescribe}, args...)...)
	columns := []any{
		&e.id, &e.EventID, (*[16]byte)(&e.Fingerprint), &e.Topic, &e.Partition, &e.Offset,
		(*zeronull.Timestamptz)(&e.RecordTime), (*zeronull.Timestamptz)(&e.ReceivedAt),
	}
	_, err = pgx.ForEachRow(rows, columns, func() error {
		all = append(all, e)
		return nil
	})
	return all, err
}

// pendingIn returns those pending rows p of a consumer that meet a condition.
func pendingIn(ctx context.Context, db querier, consumer int32, condition string) ([]sighted, error) {
	return selectSighted(ctx, db, `
		select p.id, coalesce(p.event_id, ''), (select fingerprint from holdfast.inbox where id = p.id),
		       p.topic, p.partition, p."offset", p.record_time, p.received_at
		from holdfast.pending p where p.consumer = $1 and `+condition, consumer)
}

func decidedIn(ctx context.Context, db querier, consumer int32, verb string) ([]sighted, error) {
	return selectSighted(ctx, db, `
		select '00000000-0000-0000-0000-000000000000'::uuid, coalesce(event_id, ''), fingerprint,
		       topic, partition, "offset", record_time, null::timestamptz
		from holdfast.decision where consumer = $1 and verb = $2`, consumer, verb)
}

// match splits events by whether they are among some others, by the rule of liveStateSQL.
func match(events, others []sighted) (among, rest []sighted) {
	content := func(e sighted) sighting { return sighting{EventID: e.EventID, Fingerprint: e.Fingerprint} }
	place := func(e sighted) sighting {
		return sighting{Topic: e.Topic, Partition: e.Partition, Offset: e.Offset, RecordTime: e.RecordTime.UTC()}
	}
	ids := make(map[sighting][]string, 2*len(others))
	for _, other := range others {
		if other.Fingerprint != (event.Fingerprint{}) { // else it is unreadable
			ids[content(other)] = nil
		}
		if other.Topic != "" { // else it was fetched
			ids[place(other)] = append(ids[place(other)], other.EventID)
		}
	}
	for _, e := range events {
		_, known := ids[content(e)]
		if known || slices.ContainsFunc(ids[place(e)], func(id string) bool { return id == e.EventID || id == "" || e.EventID == "" }) {
			among = append(among, e)
		} else {
			rest = append(rest, e)
		}
	}
	return among, rest
}

func idsOf(events []sighted) [][16]byte {
	ids := make([][16]byte, len(events))
	for i, e := range events {
		ids[i] = e.id
	}
	return ids
}
