package inbox

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/inboxdb"
)

// Pause stops a consumer in all its instances, until [Operator.Resume]. Transactions
// that have begun still commit.
func (o *Operator) Pause(ctx context.Context, consumer string, intent Intent) (Report, error) {
	return o.setPaused(ctx, "pause", consumer, true, intent)
}

// Resume lets a paused consumer go on.
func (o *Operator) Resume(ctx context.Context, consumer string, intent Intent) (Report, error) {
	return o.setPaused(ctx, "resume", consumer, false, intent)
}

func (o *Operator) setPaused(ctx context.Context, command, consumer string, paused bool, intent Intent) (Report, error) {
	if err := intent.check(); err != nil {
		return Report{}, err
	}
	c, err := inboxdb.Named(ctx, o.pool, consumer)
	if err != nil {
		return Report{}, err
	}
	if c.Successor != 0 {
		return Report{}, fmt.Errorf("%w: a rebuild has replaced consumer %q, which never runs again", ErrBadRequest, consumer)
	}
	var todo int
	err = o.pool.QueryRow(ctx, `select count(*) from holdfast.consumer where id = $1 and paused <> $2`, c.ID, paused).Scan(&todo)
	if err != nil {
		return Report{}, err
	}
	return o.run(ctx, job{
		Intent: intent, command: command, consumer: consumer, total: todo,
		step: func(tx pgx.Tx, _ int64, _, _ int) (int, error) {
			tag, err := tx.Exec(ctx, `update holdfast.consumer set paused = $2 where id = $1 and paused <> $2`, c.ID, paused)
			return int(tag.RowsAffected()), err
		},
	}, Report{Matched: 1, Needless: 1 - todo})
}
