package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/sqltx"
)

// pair is a rebuild with the live consumer that it follows.
type pair struct {
	*Operator
	rebuild, live inboxdb.Consumer
}

func (o *Operator) pairOf(ctx context.Context, name string) (p pair, err error) {
	p.Operator = o
	if p.rebuild, err = inboxdb.Named(ctx, o.pool, name); err != nil {
		return p, err
	}
	if p.rebuild.Rebuilds == 0 {
		return p, fmt.Errorf("%w: consumer %q is not a rebuild; name the one that was started with Rebuilds", ErrBadRequest, name)
	}
	if p.live, err = inboxdb.Find(ctx, o.pool, "id = $1", p.rebuild.Rebuilds); err == nil && p.live.Successor != 0 {
		err = p.errReplaced()
	}
	return p, err
}

func (p pair) errReplaced() error {
	return fmt.Errorf("%w: consumer %q has been replaced already", ErrBadRequest, p.live.Name)
}

// checkRead checks that the rebuild has read all that either consumer's partitions had at some time.
func (p pair) checkRead(ctx context.Context, until time.Time) error {
	var topic string
	var partition int32
	var reads bool
	var progress float64
	err := p.pool.QueryRow(ctx, `
		select r.topic, r.partition, ours.consumer is not null,
		       coalesce((select (`+inboxdb.ProgressSQL+`) from holdfast.consumer c, holdfast.consumer live where c.id = $1 and live.id = $2), 0)
		from holdfast.resume r
		left join holdfast.resume ours on (ours.consumer, ours.topic, ours.partition) = ($1, r.topic, r.partition)
		where r.consumer in ($1, $2) and not coalesce(ours.caught_up_at >= $3, false) order by 3, 1, 2 limit 1`,
		p.rebuild.ID, p.live.ID, until).Scan(&topic, &partition, &reads, &progress)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return err
	case !reads:
		return fmt.Errorf("%w: %s has not begun to read partition %d of %s, for which %s has a resume point",
			ErrNotReady, p.rebuild.Name, partition, topic, p.live.Name)
	}
	return fmt.Errorf("%w: %s has read %d%% of what %s has, and is behind or not running on partition %d of %s",
		ErrNotReady, p.rebuild.Name, int(100*progress), p.live.Name, partition, topic)
}

// movableSQL is true for a pending row p that needs nothing but an instance, and the live consumer's word.
const movableSQL = `(p.request in ('recall', 'force') or (p.state = 'held' or p.request = 'skip')
	and p.turn = (select min(turn) from holdfast.pending where line = p.line)
	and (p.turn - 1 <= (select position from holdfast.stream where id = p.stream)
	     or (select contract = 'latest' from holdfast.consumer where id = $1)))`

// checkApplied checks that at most some of the events that the live consumer has settled are just waiting to be run.
func (p pair) checkApplied(ctx context.Context, atMost int) error {
	repeated, err := p.repeatDecisions(ctx, p.rebuild, p.live)
	if err != nil {
		return err
	}
	events, err := pendingIn(ctx, p.pool, p.rebuild.ID, movableSQL)
	if err != nil {
		return err
	}
	var movable split
	err = p.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
		movable, err = splitByLive(ctx, conn.Conn(), p.rebuild, events)
		return err
	})
	if err != nil || repeated+len(movable.done) <= atMost {
		return err
	}
	if _, err := p.pool.Exec(ctx, wakeSQL, movable.done); err != nil {
		return err
	}
	return fmt.Errorf("%w: %s is still releasing events that %s has settled", ErrNotReady, p.rebuild.Name, p.live.Name)
}

// wakeSQL makes the streams of the pending rows $1 due, but for those that an instance is at.
const wakeSQL = `
	update holdfast.stream set due_at = now() where id = any (array(
		select id from holdfast.stream
		where id = any (array(select stream from holdfast.pending where id = any ($1))) and due_at > now() for update skip locked))`

// handOver counts the unsettled events, and leaves those of the live consumer to the rebuild.
func (p pair) handOver(ctx context.Context, tx pgx.Tx, report *SwapReport) error {
	inRebuild, err := pendingIn(ctx, tx, p.rebuild.ID, `true`)
	if err != nil {
		return err
	}
	inLive, err := pendingIn(ctx, tx, p.live.ID, `true`)
	if err != nil {
		return err
	}
	toForce, err := pendingIn(ctx, tx, p.live.ID, `p.request = 'force'`)
	if err != nil {
		return err
	}
	toForce, _ = match(inRebuild, toForce)
	inBoth, _ := match(inLive, inRebuild)
	ours, err := splitByLive(ctx, tx.Conn(), p.rebuild, inRebuild)
	if err != nil {
		return err
	}
	report.OnlyInRebuild, report.Inherited = len(ours.done), len(ours.owed)
	// The live consumer may have been a rebuild itself, whose predecessor has sent some events' messages.
	theirs, err := splitByLive(ctx, tx.Conn(), p.live, inBoth)
	if err != nil {
		return err
	}
	b := new(pgx.Batch)
	b.Queue(recordDecisionsSQL, theirs.owed, "bequeath", "bequeath")
	// Of the wishes that it has not carried out, a forced retry passes on, and a skip has been repeated.
	b.Queue(`update holdfast.pending set request = 'force' where id = any ($1) and turn is null`, idsOf(toForce))
	b.Queue(`delete from holdfast.pending where id = any ($1)`, slices.Concat(theirs.done, theirs.owed))
	b.Queue(`delete from holdfast.pending where consumer = $1 and request = 'skip'`, p.live.ID)
	// Its resume points go, and with them the only sign of some events that it has settled.
	b.Queue(`
		insert into holdfast.decision (first_copy, fingerprint, record_time, "offset", partition, consumer, verb, event_id, topic)
		select case when p.stream is not null then u.theirs end,
		       i.fingerprint, p.record_time, p."offset", p.partition, $3, 'settled', p.event_id, p.topic
		from unnest($1::uuid[], $2::uuid[]) u(id, theirs) join holdfast.pending p using (id) join holdfast.inbox i using (id)`,
		ours.done, ours.doneAs, p.live.ID)
	b.Queue(wakeSQL, ours.owed)
	b.Queue(`select count(*) from holdfast.pending where consumer = $1`, p.live.ID).
		QueryRow(func(row pgx.Row) error { return row.Scan(&report.OnlyInLive) })
	return tx.SendBatch(ctx, b).Close()
}

// split has the ids of pending rows that a live consumer owes, and of those that it is done with.
type split struct {
	owed, done [][16]byte
	// doneAs has the id that each of done has in the live consumer's inbox.
	doneAs [][16]byte
}

// splitByLive splits pending rows of a rebuild.
func splitByLive(ctx context.Context, conn *pgx.Conn, rebuild inboxdb.Consumer, rows []sighted) (s split, err error) {
	ids, events := idsOf(rows), make([]sighting, len(rows))
	for i, row := range rows {
		events[i] = row.sighting
	}
	session := sqltx.NewSession(ctx, conn, new(sqltx.Statements), new(sqltx.Activity))
	states := queueLiveStates(session, rebuild.Rebuilds, rebuild.ID, events)
	session.Unpin()
	if err := session.Flush(); err != nil {
		return s, err
	}
	for i, state := range states {
		if state == liveOwes {
			s.owed = append(s.owed, ids[i])
		} else {
			s.done, s.doneAs = append(s.done, ids[i]), append(s.doneAs, ident.Event(rebuild.Rebuilds, events[i].EventID))
		}
	}
	return s, nil
}
