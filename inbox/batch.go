package inbox

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/fold"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/spec"
	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// batch is one try at one transaction. It changes nothing outside itself, so a
// rollback only has to drop it.
type batch struct {
	in      *Inbox
	lane    ident.ID
	tag     string
	commits int64
	items   []*Item
	marks   []byte
	weight  int
	limit   int
	caution caution
	// serial makes the consumer's other transactions wait, in all instances.
	serial bool
	// wary looks up every id. collided says that the last try lost an insert.
	wary, collided bool
	numbered       bool
	// swapped says that this consumer has replaced the one that it rebuilds.
	swapped bool
	// anyStored says that some stream has waiting events, or is recalled.
	anyStored bool

	ctx     context.Context
	session *sqltx.Session
	folds   *fold.Cache
	now     time.Time // the database's
	spare
	touched  []*stream
	troubled []*entry // newly parked or retrying
	tokens   tokens
	scope    spec.Scope
	tracing  tracing
	oldest   time.Time // the Kafka timestamp of the oldest new record
	sqlRuns  int
	turn     int   // the item that is being decided
	err      error // what ended the run of handlers

	sink int // keeps reads ahead from being optimised away

	// What the lane's watcher sees.
	activity sqltx.Activity
	current  atomic.Pointer[run]
	last     atomic.Pointer[run]
	runs     atomic.Int32
	overtime atomic.Bool
}

// entry is an event in a batch.
type entry struct {
	stream  *stream
	item    *Item // nil for a stored event whose bytes were not loaded
	handler *spec.Handler
	row     *pendingRow // set for a stored event
	id      ident.ID    // in the inbox, and among the pending rows
	claim   claim
	live    liveState // in a rebuild
	// delivered says that the item is a fresh delivery, and wake that it is a due stream, and no event.
	delivered, wake bool
	// replaces says that the item's recalled row is locked, and gives way to this entry.
	replaces bool
	traced   bool
	order.Event
	call spec.Call
	run  run
}

// run locks, reads, decides, writes and commits.
func (b *batch) run(ctx context.Context, conn *pgx.Conn) (Result, error) {
	b.ctx, b.session = ctx, sqltx.NewSession(ctx, conn, b.in.statements, &b.activity)
	b.folds = fold.NewCache(b.session, b.upcoming)
	b.session.BeforeHandlerSQL, b.session.Impatient = b.folds.Store, !b.serial
	started := time.Now()
	var err error
	for _, step := range []func() error{b.lock, b.read, b.decide, b.write} {
		if err = step(); err != nil {
			break
		}
	}
	b.observe(started, err)
	if err == nil {
		b.logUnsettled()
		return b.result(), nil
	}
	verdict := b.judge(err, conn.IsClosed())
	b.rollBack(ctx, conn, err)
	if fault.Of(verdict) == fault.Trouble {
		for _, table := range b.in.consumer.Tables {
			table.Forget()
		}
	}
	return Result{}, verdict
}

const (
	beginSQL = "begin isolation level read committed"
	// A consumer's transactions share one lock, which a serial one takes for itself.
	turnLocks    = `hashtext('holdfast')` // the first half of its key; the second is the consumer's id
	shareTurnSQL = `select pg_advisory_xact_lock_shared(` + turnLocks + `, $1)`
	takeTurnSQL  = `select pg_advisory_xact_lock(` + turnLocks + `, $1)`
)

// lock commits the batch's marks, begins its transaction and locks its streams, in
// one round trip.
func (b *batch) lock() error {
	s, tag, consumer := b.session, wire.Text(b.tag), wire.Int4(b.in.id)
	s.Control(beginSQL)
	s.Control(`select set_config('application_name', $1, true), set_config('synchronous_commit', 'off', true)`, tag)
	if b.caution.isolated() { // a kill during a wait for others must not count against the item
		s.Control(shareTurnSQL, consumer)
		s.Exec(`select from holdfast.stream where id = $1 for update`, b.items[0].stream[:])
	}
	s.Control(`update holdfast.lane set running = $2, isolated = $3, seen_at = now() where id = $1`,
		b.lane[:], b.marks, wire.Bool(b.caution.isolated()))
	s.Control("commit")

	s.Control(beginSQL)
	var intact bool
	var state runState
	s.Query(`
		update holdfast.lane set commits = commits + 1, running = null where id = $1 and commits >= $2
		returning commits, now(), set_config('application_name', $3, true)`,
		func(row [][]byte) {
			intact, b.commits, b.now = true, wire.ToInt8(row[0]), wire.ToTime(row[1])
		}, b.lane[:], wire.Int8(b.commits), tag)
	if b.serial {
		s.Control(takeTurnSQL, consumer)
	} else {
		s.Control(shareTurnSQL, consumer)
	}
	b.in.queueRunState(s, &state) // after the lock, for which a swap may have kept it waiting
	b.lockStreams()
	b.lockRecalled()
	for _, table := range b.in.consumer.Tables {
		b.folds.Open(table, b.weight > 1) // a lone event is stored as it is, whatever the table has become
	}
	switch err := s.Flush(); {
	case err != nil && !state.replaced: // a replaced consumer's tables may be gone
		return err
	case !intact:
		return errWentBack
	}
	if b.weight == 1 && b.anyStored { // it may release others
		b.folds.Refresh()
	}
	b.swapped = state.swapped
	return state.err()
}

// enter gives each item its entry and its stream.
func (b *batch) enter() {
	rules := b.in.consumer.Rules
	b.entries = withRoom(b.entries, len(b.items))[:len(b.items)]
	b.opened = withRoom(b.opened, min(len(b.items), maxBatchStreams)) // entries point into it
	if b.streams == nil {
		b.streams = map[ident.ID]*stream{}
	}
	for i, it := range b.items {
		if len(b.opened) == maxBatchStreams {
			b.items, b.entries, b.marks = b.items[:i], b.entries[:i], b.marks[:i*markSize]
			break
		}
		e := &b.entries[i]
		*e = entry{item: it, id: it.id, handler: it.handler, delivered: it.stored == nil, wake: it.wakes()}
		if e.Ref = i; it.problem != nil {
			continue
		}
		e.stream = b.streamOf(it, i)
		if e.wake {
			continue
		}
		envelope := &it.envelope
		e.Producer, e.Sequence = envelope.Producer, envelope.Sequence.Value
		e.Turn = rules.Turn(e.Sequence, envelope.Previous.Value, envelope.Previous.Valid)
		b.listFolded(e)
	}
}

// read finds out which events are new, and loads the stored events that may move.
func (b *batch) read() error {
	decodeStored := b.loadLines()
	if err := b.claim(); err != nil {
		return err
	}
	if err := decodeStored(); err != nil {
		return err
	}
	return b.askLive()
}

// decide passes the items through the core, in order, until the batch is full.
func (b *batch) decide() error {
	settings := b.in.settings
	decider := order.Decider{
		Rules: b.in.consumer.Rules, Now: b.now, Runner: (*runner)(b),
		Retry: order.Retry{MaxAttempts: settings.MaxAttempts, Backoff: settings.RetryBackoff},
	}
	timer := time.AfterFunc(maxBatchTime, func() { b.overtime.Store(true) })
	defer timer.Stop()
	for b.turn = 0; b.turn < len(b.items) && b.err == nil && (b.turn == 0 || !b.full()); b.turn++ {
		b.warmTurns()
		e, it := &b.entries[b.turn], b.items[b.turn]
		// Kafka gives -1 for a record without a timestamp.
		if at := it.record.Timestamp; e.delivered && e.isNew() && at.Unix() > 0 && (b.oldest.IsZero() || at.Before(b.oldest)) {
			b.oldest = at
		}
		switch {
		case e.Outcome == order.Duplicate, e.claim == conflicting:
		case it.problem != nil:
			e.Park(it.problem.reason, it.problem.detail)
		case e.claim == forced:
			decider.Force(&e.Event)
		default:
			if s := e.stream; !s.touched {
				s.touched, b.touched = true, append(b.touched, s)
				if s.window > 0 {
					decider.Resume(&s.Stream)
				}
			}
			if !e.wake {
				decider.Offer(&e.stream.Stream, &e.Event)
			}
		}
	}
	return b.err
}

// write stores what was decided, and commits.
func (b *batch) write() error {
	b.writeClaims()
	b.writeTokens()
	b.writePending()
	b.folds.Store()
	b.writeStreams()
	b.session.Control("commit")
	return b.session.Flush()
}
