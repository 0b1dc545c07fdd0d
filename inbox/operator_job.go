package inbox

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/fault"
)

// Intent is what every action takes.
type Intent struct {
	// Who and Why are required, except in a dry run. They go into the history.
	Who, Why string
	// DryRun reports what the action would do, and changes and records nothing.
	DryRun bool
	// Progress, if set, is called after each transaction of a long action.
	Progress func(handled, total int)
}

// Report is what an action did: to events, or for other actions to keys, partitions
// or consumers. With an error, it tells of the part that has committed.
type Report struct {
	// Action is its id in "holdfast history", or 0 if there was nothing to record.
	Action int64 `json:"action"`
	DryRun bool  `json:"dry_run"`
	// Matched is the sum of the four counts below, once the action has finished.
	Matched int `json:"matched"`
	Done    int `json:"done"`
	// Needless were already as asked, such as a held event in a retry.
	Needless int `json:"needless"`
	// NeedForce were left alone, because only a forced retry can run them.
	NeedForce int `json:"need_force"`
	// Changed were left alone, because they changed after they were picked.
	Changed int `json:"changed_meanwhile"`
}

func (i Intent) check() error {
	switch {
	case i.DryRun:
	case strings.Trim(i.Why, " \t\r\n.") == "": // also the dots of a command pasted from the tool's advice
		return fmt.Errorf("%w: an action needs a reason for the history (--why)", ErrBadRequest)
	case strings.TrimSpace(i.Who) == "":
		return fmt.Errorf("%w: an action needs a name for the history (--who)", ErrBadRequest)
	}
	return nil
}

// job is an action on some number of things.
type job struct {
	Intent
	command, consumer, target string
	total                     int
	// step acts on the things from one index up to another, and says how many it changed.
	step func(tx pgx.Tx, action int64, from, to int) (int, error)
}

// stepSize keeps an action's transactions short, so that live traffic hardly waits.
const stepSize = 2000

// run does a job in short transactions, each of which also brings the history up to
// date, and adds the outcome to the report.
func (o *Operator) run(ctx context.Context, j job, report Report) (Report, error) {
	if report.DryRun = j.DryRun; j.DryRun {
		report.Done = j.total
		return report, nil
	}
	for from := 0; from < j.total; from += stepSize {
		to := min(from+stepSize, j.total)
		var action int64
		var done int
		err := o.transact(ctx, func(tx pgx.Tx) (err error) {
			if action = report.Action; action == 0 {
				err = tx.QueryRow(ctx, `
					insert into holdfast.action (command, consumer, target, who, why) values ($1, $2, $3, $4, $5) returning id`,
					j.command, j.consumer, j.target, j.Who, j.Why).Scan(&action)
			}
			if err == nil {
				done, err = j.step(tx, action, from, to)
			}
			if err == nil {
				_, err = tx.Exec(ctx, `update holdfast.action set done = done + $2, finished_at = case when $3 then now() end where id = $1`,
					action, done, to == j.total)
			}
			return err
		})
		if err != nil {
			return report, err
		}
		report.Action, report.Done, report.Changed = action, report.Done+done, report.Changed+to-from-done
		if j.Progress != nil {
			j.Progress(to, j.total)
		}
	}
	return report, nil
}

// transact runs a transaction, again if it deadlocks. The timeout frees its locks
// if this process is suspended.
func (o *Operator) transact(ctx context.Context, do func(pgx.Tx) error) (err error) {
	options := pgx.TxOptions{BeginQuery: beginSQL + `; set local idle_in_transaction_session_timeout = '10s'`}
	for range 5 {
		if err = pgx.BeginTxFunc(ctx, o.pool, options, do); err == nil || fault.Of(err) != fault.Deadlock {
			break
		}
	}
	return err
}
