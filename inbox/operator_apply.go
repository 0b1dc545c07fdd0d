package inbox

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/ident"
)

// apply acts on those of the rows that have not changed, and returns how many.
func (r Request) apply(ctx context.Context, tx pgx.Tx, action int64, rows []picked) (int, error) {
	ids, err := lockUnchanged(ctx, tx, rows)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	if r.Verb == Retry {
		if ids, err = bequeath(ctx, tx, ids, r.Force); err != nil {
			return 0, err
		}
	}
	b := new(pgx.Batch)
	b.Queue(recordEventsSQL, ids, action)
	r.queueDecisions(b, ids)
	b.Queue(`
		update holdfast.stream set due_at = now()
		where id = any (array(select stream from holdfast.pending where id = any ($1) and turn is not null))`, ids)
	switch r.Verb {
	case Retry:
		queueRetry(b, ids, r.Force)
	case Skip:
		b.Queue(`update holdfast.pending set request = 'skip' where id = any ($1) and turn is not null`, ids)
		b.Queue(`delete from holdfast.pending where id = any ($1) and turn is null`, ids)
	default:
		if err := queueDiscard(ctx, tx, b, ids); err != nil {
			return 0, err
		}
	}
	return len(ids), tx.SendBatch(ctx, b).Close()
}

const recordEventsSQL = `
	insert into holdfast.action_event (action, sequence, consumer, key, event_id)
	select $2, sequence, consumer, key, event_id from holdfast.pending where id = any ($1)`

// shareTurnsSQL makes an action on some rows $1 of a table wait for a swap, as a batch does.
// The swap then sees all decisions, and a later action finds the events gone.
func shareTurnsSQL(table string) string {
	return `select pg_advisory_xact_lock_shared(` + turnLocks + `, consumer)
		from (select distinct consumer from holdfast.` + table + ` where id = any ($1) order by 1) c`
}

// lockUnchanged takes the locks in the engine's order: consumers, streams, then their pending rows.
func lockUnchanged(ctx context.Context, tx pgx.Tx, rows []picked) (unchanged [][16]byte, err error) {
	ids, revisions := make([][16]byte, len(rows)), make(map[[16]byte]uint32, len(rows))
	for i, p := range rows {
		ids[i], revisions[p.ID] = p.ID, p.Revision
	}
	if _, err := tx.Exec(ctx, shareTurnsSQL("pending"), ids); err != nil {
		return nil, err
	}
	_, err = tx.Exec(ctx, `
		select from holdfast.stream where id = any (array(select stream from holdfast.pending where id = any ($1)))
		order by id for update`, ids)
	if err != nil {
		return nil, err
	}
	var id [16]byte
	var revision uint32
	locked, _ := tx.Query(ctx, `select id, xmin from holdfast.pending where id = any ($1) order by id for update`, ids)
	_, err = pgx.ForEachRow(locked, []any{&id, &revision}, func() error {
		if revisions[id] == revision {
			unchanged = append(unchanged, id)
		}
		return nil
	})
	return unchanged, err
}

func queueRetry(b *pgx.Batch, ids [][16]byte, force bool) {
	b.Queue(`
		update holdfast.pending set state = 'retrying', reason = 'failed', attempts = 0, retry_at = now(), request = null
		where id = any ($1) and turn is not null`, ids)
	// A conflict that has inherited its id is not forced while its number is owed: its key would wait for good.
	b.Queue(`
		update holdfast.pending p set attempts = 0, request = case
			when not $2 then 'recall'
			when p.reason = 'conflict' and p.id = p.line
			     and not exists (select from holdfast.stream where id = p.stream and position >= p.sequence) then 'recall'
			else 'force' end
		where id = any ($1) and turn is null`, ids, force)
}

// bequeath gives each discarded first copy's inbox row to the oldest of its conflicts,
// so that the event id is not free twice. It returns the rows to retry, under their
// present ids: unless forced, a conflict without such an inheritance is not among them.
func bequeath(ctx context.Context, tx pgx.Tx, ids [][16]byte, force bool) ([][16]byte, error) {
	rows, _ := tx.Query(ctx, `
		with heir as (
			select distinct on (p.line) p.line, i.*
			from holdfast.pending p join holdfast.inbox i on i.id = p.id
			where p.id = any ($1) and p.reason = 'conflict' order by p.line, p.received_at, p."offset"),
		inherited as (
			update holdfast.inbox i
			set (fingerprint, stream, received_at, "offset", partition, topic) =
			    (h.fingerprint, h.stream, h.received_at, h."offset", h.partition, h.topic)
			from heir h where i.id = h.line and i.fingerprint is null returning h.id),
		renamed as (update holdfast.pending set id = line where id = any (array(select id from inherited)) returning id)
		select id from renamed
		union all
		select id from holdfast.pending
		where id = any ($1) and (reason <> 'conflict' or $2) and id not in (select id from inherited)`, ids, force)
	return pgx.CollectRows(rows, pgx.RowTo[[16]byte])
}

func queueDiscard(ctx context.Context, tx pgx.Tx, b *pgx.Batch, ids [][16]byte) error {
	var id, fingerprint [16]byte
	var consumer int32
	var eventID string
	var owners, variants [][16]byte
	rows, _ := tx.Query(ctx, `
		select p.id, p.consumer, p.event_id, i.fingerprint from holdfast.pending p join holdfast.inbox i on i.id = p.id
		where p.id = any ($1) and p.event_id is not null and i.fingerprint is not null`, ids)
	_, err := pgx.ForEachRow(rows, []any{&id, &consumer, &eventID, &fingerprint}, func() error {
		if id == ident.Event(consumer, eventID) {
			owners, variants = append(owners, id), append(variants, ident.Variant(id, event.Fingerprint(fingerprint)))
		}
		return nil
	})
	// The content stays known as a variant, and the id is free again.
	b.Queue(`
		insert into holdfast.inbox (id, fingerprint, stream, received_at, "offset", partition, consumer, topic)
		select u.variant, fingerprint, stream, received_at, "offset", partition, consumer, topic
		from unnest($1::uuid[], $2::uuid[]) u(id, variant) join holdfast.inbox using (id)
		order by u.variant on conflict do nothing`, owners, variants)
	b.Queue(`update holdfast.inbox set fingerprint = null, sequence = null where id = any ($1)`, owners)
	// Whoever wanted a freed place is decided again. In a chain, any later number may have.
	b.Queue(`
		update holdfast.pending rival set request = 'recall'
		from holdfast.pending p join holdfast.consumer c on c.id = p.consumer
		where p.id = any ($1) and p.turn is not null
		  and rival.line = p.line and rival.turn is null and rival.reason = 'sequence_taken' and rival.request is null
		  and (rival.sequence = p.sequence or c.contract = 'chained' and rival.sequence >= p.turn)`, ids)
	b.Queue(`delete from holdfast.pending where id = any ($1)`, ids)
	return err
}
