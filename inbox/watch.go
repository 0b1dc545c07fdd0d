package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/sqltx"
)

const (
	probeEvery   = time.Second
	probeTimeout = 3 * time.Second
	// silenceLimit is how long we wait for a server that doesn't work on our behalf.
	silenceLimit = 6 * time.Second
	// overdueAfter, on top of the handler timeout, is when others may end a transaction.
	overdueAfter = 5 * time.Second
)

var errSilent = fault.Mark(fault.Trouble, errors.New("the database connection has gone silent"))

// transactionTag is the application_name of a lane's transactions. It tells other
// instances that the transaction is Holdfast's, and after how many seconds it is overdue.
func transactionTag(lane ident.ID, handlerTimeout time.Duration) string {
	return fmt.Sprintf("holdfast %x %d", lane, (handlerTimeout+overdueAfter)/time.Second)
}

type outcome struct {
	result Result
	err    error
}

// run runs a batch on a goroutine of its own, and watches it. A batch that has to
// be given up keeps that goroutine, which may be stuck in a handler for ever, but
// loses its connection.
func (l *Lane) run(ctx context.Context, b *batch) (Result, error) {
	if b.caution.isolated() {
		isolation.Lock()
		defer isolation.Unlock()
	} else {
		isolation.RLock()
		defer isolation.RUnlock()
	}
	conn, err := l.in.acquire(ctx)
	if err != nil {
		return Result{}, fault.Mark(fault.Trouble, err)
	}
	batchCtx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	done, raw := make(chan outcome, 1), conn.Conn()
	go func() {
		var o outcome
		defer func() {
			if o.err == nil && o.result.Done == 0 { // runtime.Goexit in a handler
				o.err = b.blameCurrent(errors.New("the handler ended its goroutine"))
				_ = raw.Close(batchCtx)
			}
			done <- o
		}()
		o.result, o.err = b.run(batchCtx, raw)
	}()

	w := watcher{lane: l, batch: b}
	tick := min(probeEvery, l.in.settings.HandlerTimeout) / 4
	ticker := time.NewTicker(max(tick, time.Millisecond))
	defer ticker.Stop()
	defer l.stalled.Store(nil)
	for err == nil {
		select {
		case o := <-done:
			conn.Release()
			return o.result, o.err
		case <-ctx.Done():
			err = ctx.Err()
		case <-ticker.C:
			err = w.check(ctx, tick)
		}
	}
	cancel(err)
	l.abandon(ctx, conn)
	return Result{}, err
}

// abandon cuts a connection that may still be in use, and ends its transaction.
func (l *Lane) abandon(ctx context.Context, conn *pgxpool.Conn) {
	_ = conn.Hijack().PgConn().Conn().Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout/2)
	defer cancel()
	if aside, err := l.in.connectAside(ctx); err == nil {
		defer aside.Close(ctx)
		_, _ = aside.Exec(ctx, `select pg_terminate_backend(pid) from pg_stat_activity where application_name = $1`, l.tag)
	}
}

// connectAside connects outside the pool, which may be exhausted or silent.
func (in *Inbox) connectAside(ctx context.Context) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	config := in.pool.Config()
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	if config.BeforeConnect != nil {
		if err := config.BeforeConnect(ctx, config.ConnConfig); err != nil {
			return nil, err
		}
	}
	return pgx.ConnectConfig(ctx, config.ConnConfig)
}

// watcher tells a slow event from a database that keeps it waiting. It counts ticks
// and not the clock, so that time for which the process was frozen is nobody's fault.
type watcher struct {
	lane     *Lane
	batch    *batch
	run      *run
	progress int64
	running  time.Duration // in this handler's run
	stuck    time.Duration // without an answer
	working  time.Duration // of which the server was executing
	unprobed time.Duration
	silent   time.Time // since when the server has not been seen working for us
}

// check returns an error if the batch has to be given up.
func (w *watcher) check(ctx context.Context, tick time.Duration) error {
	activity, timeout := &w.batch.activity, w.lane.in.settings.HandlerTimeout
	flushing := activity.Flushing.Load()
	if current := w.batch.current.Load(); current != w.run {
		w.run, w.running = current, 0
	} else if current != nil && !flushing {
		w.running += tick
	}
	timedOut := fmt.Errorf("the handler timed out after %s", timeout)

	if progress := activity.Progress.Load(); progress != w.progress || !activity.Waiting.Load() {
		w.progress, w.stuck, w.working, w.unprobed, w.silent = progress, 0, 0, 0, time.Time{}
		w.lane.stalled.Store(nil)
		if w.running >= timeout {
			return w.run.blame(timedOut)
		}
		return nil
	}
	w.stuck += tick
	if w.unprobed += tick; w.unprobed < min(probeEvery, timeout) {
		return nil
	}
	state := w.lane.probe(ctx)
	if activity.Progress.Load() != w.progress {
		return nil
	}
	w.working += w.unprobed
	w.unprobed = 0
	patience := silenceLimit
	if state == unknown { // the statement may just be slow
		state, patience = silent, silenceLimit+timeout
	}
	if state != silent {
		w.silent = time.Time{}
	} else if w.silent.IsZero() {
		w.silent = time.Now()
	}
	switch {
	case state == silent && time.Since(w.silent) >= patience:
		w.lane.in.pool.Reset()
		return errSilent
	case state != working:
		w.running, w.working = 0, 0
		if w.stuck >= 2*probeEvery {
			w.lane.stalled.Store(new(string(state)))
		}
	case w.running >= timeout:
		return w.run.blame(timedOut)
	case flushing && activity.ForEvents.Load() && w.working >= max(timeout, probeEvery):
		return w.batch.blameOnly(timedOut)
	}
	return nil
}

type backendState string

const (
	working backendState = "working"
	unknown backendState = "no connection to ask on"
	blocked backendState = "waiting for a database lock"
	silent  backendState = "the database doesn't answer"
)

// probeSQL also ends the overdue Holdfast transactions that block ours. No server
// timeout does that for a client that froze in the middle of a COPY.
const probeSQL = `
select coalesce(me.wait_event_type = 'Lock', false),
       me.state = 'active' and me.wait_event_type is distinct from 'Client',
       (select count(pg_terminate_backend(other.pid)) from pg_stat_activity other
        where other.pid = any (pg_blocking_pids(me.pid)) and other.wait_event_type is distinct from 'Lock'
          and other.xact_start < now() - substring(other.application_name from '^holdfast \w+ (\d+)$')::int * interval '1s')
from pg_stat_activity me where me.application_name = $1`

// probe asks the server what the lane's transaction is doing.
func (l *Lane) probe(ctx context.Context) backendState {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := l.in.connectAside(ctx)
	if fault.Code(err) != "" {
		return unknown
	} else if err != nil {
		return silent
	}
	defer conn.Close(ctx)
	var waits, works bool
	var ended int
	if err := conn.QueryRow(ctx, probeSQL, l.tag).Scan(&waits, &works, &ended); err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return unknown
	}
	if ended > 0 {
		l.in.log.Warn("ended an overdue transaction that held our locks; its instance may be frozen")
	}
	switch {
	case waits:
		return blocked
	case works:
		return working
	}
	return silent
}

// rollBack undoes a failed batch, and clears its marks: it did not die.
func (b *batch) rollBack(ctx context.Context, conn *pgx.Conn, cause error) {
	if conn.IsClosed() {
		return
	}
	b.activity.Waiting.Store(true)
	_, err := conn.PgConn().Exec(ctx, fmt.Sprintf(`rollback; begin; set local synchronous_commit = off;
		update holdfast.lane set running = null where id = '%x'; commit`, b.lane)).ReadAll()
	// The connection may lead to a standby, or hold statements that a change of schema has outdated.
	code := fault.Code(cause)
	if err != nil || errors.Is(cause, sqltx.ErrStale) || code != "" && (fault.Of(cause) == fault.Trouble || code[:2] == "42" && sqltx.Owner(cause) != sqltx.Engine) {
		b.in.statements.Forget()
		_ = conn.Close(ctx)
	}
}
