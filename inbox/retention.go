package inbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// sweepPages is the part of the inbox that one step of a sweep looks at: about 4,000 rows.
const sweepPages = 64

// expireSQL walks the table by address, since an index on time would cost every
// event. It raises the streams' floors, so that an expired number stays known as stale.
const expireSQL = `
with old as materialized (
    select ctid, stream, sequence from holdfast.inbox i
    where ctid >= format('(%s,0)', $1::int8)::tid and ctid < format('(%s,0)', $2::int8)::tid
      and consumer = $3 and received_at < $4
      and not exists (select from holdfast.pending where id = i.id)
      and not exists (select from holdfast.pending where line = i.id)),
expired as (select stream, max(sequence) as sequence from old where sequence is not null group by stream),
locked as materialized (
    select s.id, e.sequence from expired e join holdfast.stream s on s.id = e.stream order by s.id for update of s),
raised as (
    update holdfast.stream s set floor = greatest(floor, least(l.sequence, position)) from locked l where s.id = l.id returning 1),
deleted as (
    delete from holdfast.inbox where ctid = any (array(select ctid from old)) and (select count(*) from raised) >= 0 returning 1)
select count(*) from deleted`

// Sweep removes the settled events that are older than the retention, in small
// transactions, and returns how many. Their age counts back from the time up to which
// all partitions of the topics have been read, so whatever a restart reads again is
// still known, however long the consumer was down.
func (in *Inbox) Sweep(ctx context.Context, topics []string) (removed int64, err error) {
	if in.settings.Retention == 0 {
		return 0, nil
	}
	names := wire.NewArray(pgtype.TextOID)
	for _, topic := range topics {
		names.Text(topic)
	}
	var caughtUp time.Time
	var pages int64
	err = in.exchange(ctx, func(s *sqltx.Session) {
		s.Query(`
			select case when bool_and(caught_up_at is not null) then min(caught_up_at) end,
			       pg_relation_size('holdfast.inbox') / current_setting('block_size')::int8
			from holdfast.resume where consumer = $1 and topic = any ($2)`,
			func(row [][]byte) { caughtUp, pages = wire.ToTime(row[0]), wire.ToInt8(row[1]) }, wire.Int4(in.id), names.Encode())
	})
	if err != nil || caughtUp.IsZero() {
		return 0, err
	}
	cutoff := wire.Time(caughtUp.Add(-in.settings.Retention))
	for page := int64(0); page < pages && err == nil; page += sweepPages {
		started := time.Now()
		err = in.exchange(ctx, func(s *sqltx.Session) {
			s.Query(expireSQL, func(row [][]byte) { removed += wire.ToInt8(row[0]) },
				wire.Int8(page), wire.Int8(page+sweepPages), wire.Int4(in.id), cutoff)
		})
		select { // leaves live traffic at least half the time
		case <-ctx.Done():
		case <-time.After(time.Since(started)):
		}
	}
	return removed, err
}
