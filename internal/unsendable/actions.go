package unsendable

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/outboxdb"
)

// Retry has the relay offer unsendable messages to Kafka again, each before those
// that wait behind it. It returns how many it picked.
func Retry(ctx context.Context, pool *pgxpool.Pool, f Filter, intent inbox.Intent) (int, error) {
	return act(ctx, pool, f, intent, "outbox retry", `update holdfast.outbox m set state = 'ready', reason = null, refused_at = null`)
}

// Discard drops unsendable messages for good, and their keys go on. It returns how
// many it picked. The filter can't be empty. A numbered event leaves a gap.
func Discard(ctx context.Context, pool *pgxpool.Pool, f Filter, intent inbox.Intent) (int, error) {
	if f == (Filter{}) {
		return 0, fmt.Errorf("%w: pick the messages to discard by id, topic or key", inbox.ErrBadRequest)
	}
	return act(ctx, pool, f, intent, "outbox discard", `delete from holdfast.outbox m`)
}

// act changes the picked messages, releases those behind them and writes the history,
// in one transaction.
func act(ctx context.Context, pool *pgxpool.Pool, f Filter, intent inbox.Intent, command, change string) (done int, err error) {
	if intent.DryRun {
		picked, err := List(ctx, pool, f, 0)
		return len(picked), err
	}
	if strings.Trim(intent.Why, " \t\r\n.") == "" || strings.TrimSpace(intent.Who) == "" {
		return 0, fmt.Errorf("%w: say who acts and why, for the history", inbox.ErrBadRequest)
	}
	if ok, err := outboxdb.Exists(ctx, pool); !ok {
		return 0, err
	}
	// The timeout frees the locks if this process is suspended.
	options := pgx.TxOptions{BeginQuery: `begin isolation level read committed; set local idle_in_transaction_session_timeout = '10s'`}
	err = pgx.BeginTxFunc(ctx, pool, options, func(tx pgx.Tx) error {
		var lines [][16]byte
		err := tx.QueryRow(ctx, `
			with picked as (`+change+` where`+pickSQL+`returning line)
			select count(*), array_agg(line) filter (where line is not null) from picked`, f.args()...).Scan(&done, &lines)
		if err != nil || done == 0 {
			return err
		}
		// A statement of its own, to see what a relay held while the first one waited for it.
		if _, err := tx.Exec(ctx, `update holdfast.outbox set state = 'ready' where state = 'held' and line = any($1)`, lines); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			insert into holdfast.action (command, consumer, target, who, why, done, finished_at) values ($1, '', $2, $3, $4, $5, now())`,
			command, f.flags(), intent.Who, intent.Why, done)
		return err
	})
	const undefinedTable = "42P01"
	if fault.Code(err) == undefinedTable {
		err = fmt.Errorf("this database has no history of actions yet; run holdfast migrate: %w", err)
	}
	if err != nil {
		return 0, err
	}
	return done, nil
}

// flags returns the filter as flags of the holdfast tool.
func (f Filter) flags() string {
	var flags []string
	for _, flag := range [][2]string{{"id", f.ID}, {"topic", f.Topic}, {"key", f.Key}} {
		if flag[1] != "" {
			flags = append(flags, fmt.Sprintf("--%s %q", flag[0], flag[1]))
		}
	}
	return strings.Join(flags, " ")
}
