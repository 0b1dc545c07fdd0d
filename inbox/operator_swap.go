package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/pace"
	"github.com/holdfast/holdfast/internal/sqltx"
)

// Swap puts a rebuild in the place of the live consumer that it follows.
type Swap struct {
	// Consumer names the rebuild.
	Consumer string
	// SQL leads readers to the new tables, such as by replacing a view. It may have
	// several statements, and runs in the swap's transaction.
	SQL string
	// AcceptUnsettled is the most that [SwapReport.OnlyInRebuild] and [SwapReport.OnlyInLive] may add up to.
	AcceptUnsettled int
	// Timeout bounds the time for which the live consumer waits. Before that, the rebuild gets
	// a third of it to show that it keeps up, and all of it to release held events. Default: 15s.
	Timeout time.Duration
	// Intent's DryRun does all of it, and rolls back.
	Intent
}

// SwapReport counts the events that were unsettled at a swap.
type SwapReport struct {
	Action   int64  `json:"action"`
	DryRun   bool   `json:"dry_run"`
	Replaced string `json:"replaced"`
	// Inherited were settled by neither consumer. The rebuild goes on with them.
	Inherited int `json:"inherited"`
	// OnlyInRebuild were settled by the live consumer: the new tables lack their effects.
	OnlyInRebuild int `json:"only_in_rebuild"`
	// OnlyInLive are not among the rebuild's. They stay stored, and nothing runs them.
	OnlyInLive int `json:"only_in_live"`
}

// ErrNotReady is a swap that was refused as things stand. Nothing has changed.
var ErrNotReady = errors.New("not swapped")

// Swap makes the live consumer wait until the rebuild has all that it has, and then, in one
// transaction, runs the SQL and retires the live consumer for good. Readers see the old
// tables or the new ones, and never an earlier state than they have seen, but for the
// unsettled events that were accepted.
func (o *Operator) Swap(ctx context.Context, s Swap) (SwapReport, error) {
	s.Timeout = cmp.Or(s.Timeout, 15*time.Second)
	if err := s.check(); err != nil {
		return SwapReport{}, err
	}
	p, err := o.pairOf(ctx, s.Consumer)
	if err != nil {
		return SwapReport{}, err
	}
	if err := p.approach(ctx, s.Timeout); err != nil {
		return SwapReport{}, err
	}

	bounded, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	report := SwapReport{DryRun: s.DryRun, Replaced: p.live.Name}
	pooled, err := o.pool.Acquire(bounded)
	if err != nil {
		return report, err
	}
	conn := pooled.Hijack() // the checks, and perhaps the rebuild, need the pool meanwhile
	defer conn.Close(ctx)
	// The tag lets the live consumer end this transaction, should its process freeze.
	begin := fmt.Sprintf(`%s; set local application_name = '%s'`, beginSQL, transactionTag(ident.Random(), s.Timeout))
	tx, err := conn.BeginTx(bounded, pgx.TxOptions{BeginQuery: begin})
	if err != nil {
		return report, err
	}
	defer tx.Rollback(ctx)
	err = p.swap(bounded, tx, s, &report)
	switch {
	case err == nil, errors.Is(err, ErrNotReady):
	case fault.Of(err) == fault.Deadlock, fault.Code(err) == fault.LockNotAvailable:
		err = fmt.Errorf("%w: another transaction has locks that it needs; try again", ErrNotReady)
	case bounded.Err() != nil && ctx.Err() == nil:
		err = fmt.Errorf("%w: it took longer than %s, perhaps waiting for another transaction's locks", ErrNotReady, s.Timeout)
	}
	if err != nil || s.DryRun {
		report.Action = 0
		return report, err
	}
	return report, tx.Commit(ctx)
}

func (s Swap) check() error {
	switch {
	case strings.TrimSpace(s.SQL) == "":
		return fmt.Errorf("%w: a swap needs the SQL that leads readers to the new tables", ErrBadRequest)
	case sqltx.CheckSQL(s.SQL) != nil:
		return fmt.Errorf("%w: the SQL runs in the swap's transaction, so it can't commit or roll back", ErrBadRequest)
	case s.Timeout < 0 || s.AcceptUnsettled < 0:
		return fmt.Errorf("%w: the timeout and the accepted events can't be negative", ErrBadRequest)
	}
	return s.Intent.check()
}

// approach refuses a rebuild that is far behind, or not running, before it keeps anybody waiting.
func (p pair) approach(ctx context.Context, timeout time.Duration) error {
	var now time.Time
	var paused bool
	if err := p.pool.QueryRow(ctx, `select now(), paused from holdfast.consumer where id = $1`, p.rebuild.ID).Scan(&now, &paused); err != nil {
		return err
	}
	if paused {
		return fmt.Errorf("%w: %s is paused, so the new tables would stand still; resume it", ErrNotReady, p.rebuild.Name)
	}
	briefly, stop := context.WithTimeout(ctx, timeout/3)
	defer stop()
	if err := untilReady(briefly, func() error { return p.checkRead(briefly, now) }); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := untilReady(bounded, func() error { return p.checkApplied(bounded, stepSize) })
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fmt.Errorf("%w: looking at the unsettled events of %s took longer than %s", ErrNotReady, p.rebuild.Name, timeout)
	}
	return err
}

func (p pair) swap(ctx context.Context, tx pgx.Tx, s Swap, report *SwapReport) error {
	var stopped time.Time
	var replaced bool
	if _, err := tx.Exec(ctx, takeTurnSQL, p.live.ID); err != nil {
		return err
	}
	err := tx.QueryRow(ctx, `select clock_timestamp(), successor is not null from holdfast.consumer where id = $1`, p.live.ID).Scan(&stopped, &replaced)
	if err != nil {
		return err
	}
	if replaced {
		return p.errReplaced()
	}
	if err := p.freeze(ctx, tx, stopped); err != nil {
		return err
	}
	if err := p.handOver(ctx, tx, report); err != nil {
		return err
	}
	if lacking := report.OnlyInRebuild + report.OnlyInLive; lacking > s.AcceptUnsettled {
		return fmt.Errorf("%w: %d events are unsettled only in %s, and %d only in %s; settle them, or give --accept-unsettled %d",
			ErrNotReady, report.OnlyInRebuild, p.rebuild.Name, report.OnlyInLive, p.live.Name, lacking)
	}
	err = tx.QueryRow(ctx, `
		with retired as (update holdfast.consumer set successor = $1 where $2 in (id, successor, rebuilds) and id <> $1 returning id, rebuilds),
		unread as (delete from holdfast.resume where consumer in (select id from retired)),
		rivals as (delete from holdfast.pending where consumer in (select id from retired where rebuilds = $2))
		insert into holdfast.action (command, consumer, target, who, why, done, finished_at)
		values ('swap', $3, $4, $5, $6, 1, clock_timestamp()) returning id`,
		p.rebuild.ID, p.live.ID, p.rebuild.Name, "--sql "+inboxdb.ShellQuote(s.SQL), s.Who, s.Why).Scan(&report.Action)
	if err != nil {
		return err
	}
	// While DDL waits for a long reader, all later readers wait for the DDL.
	_, err = tx.Conn().PgConn().Exec(ctx, "set local lock_timeout = '2s'; "+s.SQL).ReadAll()
	if fault.Code(err) != "" {
		return fmt.Errorf("%w: the SQL failed: %w", ErrBadRequest, err)
	}
	return err
}

// freeze stops the rebuild once it has caught up, and its rivals with it.
func (p pair) freeze(ctx context.Context, tx pgx.Tx, stopped time.Time) error {
	if err := untilReady(ctx, func() error { return p.checkRead(ctx, stopped) }); err != nil {
		return err
	}
	if err := untilReady(ctx, func() error { return p.checkApplied(ctx, 0) }); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `select pg_advisory_xact_lock(`+turnLocks+`, id) from holdfast.consumer where rebuilds = $1`, p.live.ID)
	return err
}

// untilReady repeats a check, and returns why it still failed when the context ended.
func untilReady(ctx context.Context, check func() error) (behind error) {
	for {
		switch err := check(); {
		case err == nil:
			return nil
		case errors.Is(err, ErrNotReady):
			behind = err
		case ctx.Err() == nil:
			return err
		}
		if !pace.Sleep(ctx, 50*time.Millisecond, nil) {
			return cmp.Or(behind, ctx.Err())
		}
	}
}
