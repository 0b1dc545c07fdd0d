package inbox

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// counter mirrors a row of holdfast.lane. Whatever the session relies on was
// committed with, or before, a step of one of its counters. So a stored value below
// the remembered one shows that the database has lost something.
//
// A higher value is harmless: it was a COMMIT whose answer got lost, and the inbox
// turns the second try into duplicates.
type counter struct {
	id      ident.ID
	commits atomic.Int64
}

func (in *Inbox) addCounter(s *sqltx.Session, c *counter) {
	s.Control(`insert into holdfast.lane (id, session, consumer) values ($1, $2, $3)`, c.id[:], in.session.id[:], wire.Int4(in.id))
}

func (in *Inbox) startSession(ctx context.Context) error {
	return in.exchange(ctx, func(s *sqltx.Session) {
		s.Control(`
			delete from holdfast.lane where id in (
				select id from holdfast.lane
				where session not in (select session from holdfast.lane where seen_at > now() - interval '1 day')
				for update skip locked)`)
		in.addCounter(s, &in.session)
	})
}

// Close ends the session. Its lanes must have stopped.
func (in *Inbox) Close(ctx context.Context) error {
	return in.exchange(ctx, func(s *sqltx.Session) {
		s.Control(`delete from holdfast.lane where session = $1`, in.session.id[:])
	})
}

// runState is what operators have made of the consumer.
type runState struct{ paused, replaced, swapped bool }

func (in *Inbox) queueRunState(s *sqltx.Session, into *runState) {
	s.Query(`
		select paused, successor is not null, (select live.successor = c.id from holdfast.consumer live where live.id = c.rebuilds)
		from holdfast.consumer c where id = $1`,
		func(row [][]byte) { *into = runState{wire.ToBool(row[0]), wire.ToBool(row[1]), wire.ToBool(row[2])} }, wire.Int4(in.id))
}

func (s runState) err() error {
	switch {
	case s.replaced:
		return ErrReplaced
	case s.paused:
		return ErrPaused
	}
	return nil
}

// halts reports whether an error is about the whole consumer, and no batch can cure it.
func halts(err error) bool {
	return errors.Is(err, ErrOutdated) || errors.Is(err, ErrPaused) || errors.Is(err, ErrReplaced)
}

// intactSQL is true if no counter has gone back. It takes the parameters of counters.
const intactSQL = `(
	select count(*) = cardinality($1::uuid[])
	from unnest($1::uuid[], $2::int8[]) known(id, commits)
	join holdfast.lane on lane.id = known.id and lane.commits >= known.commits)`

// counters returns the session's counters, followed by more parameters.
func (in *Inbox) counters(more ...[]byte) [][]byte {
	columns := wire.NewArrays(pgtype.UUIDOID, pgtype.Int8OID)
	add := func(c *counter) {
		columns[0].UUID(c.id)
		columns[1].Int8(c.commits.Load())
	}
	add(&in.session)
	for _, lane := range in.allLanes() {
		add(&lane.counter)
	}
	return append(wire.Encode(columns...), more...)
}
