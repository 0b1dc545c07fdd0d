package inbox

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/inboxdb"
)

// Seek moves resume points.
type Seek struct {
	Consumer string
	// Topic may be empty for all topics, and Partition nil for all partitions.
	Topic     string
	Partition *int32
	// To is an offset, [Earliest] or [Latest]. An offset needs a single partition.
	To int64
	Intent
}

// Seek moves resume points, and makes their readers start over from there. Going back
// is safe while the inbox remembers the events: they are duplicates. Going forward
// gives up on the records in between. Its report counts partitions.
func (o *Operator) Seek(ctx context.Context, s Seek) (Report, error) {
	if err := s.check(); err != nil {
		return Report{}, err
	}
	c, err := inboxdb.Named(ctx, o.pool, s.Consumer)
	if err != nil {
		return Report{}, err
	}
	const points = `holdfast.resume where consumer = $1 and $2 in (topic, '') and partition = coalesce($3, partition)`
	var count int
	err = o.pool.QueryRow(ctx, `select count(*) from `+points, c.ID, s.Topic, s.Partition).Scan(&count)
	switch {
	case err != nil:
		return Report{}, err
	case s.To < Earliest:
		return Report{}, fmt.Errorf("%w: %d is not an offset", ErrBadRequest, s.To)
	case count == 0:
		return Report{}, fmt.Errorf("%w: consumer %q has no resume point there; status lists those that it has", ErrNotFound, s.Consumer)
	case count > 1 && s.To >= 0:
		return Report{}, fmt.Errorf("%w: an offset belongs to one partition, but %d are picked", ErrBadRequest, count)
	}
	// One transaction moves them all, so to the job they are one thing.
	report, err := o.run(ctx, job{
		Intent: s.Intent, command: "seek", consumer: s.Consumer, target: s.target(), total: 1,
		step: func(tx pgx.Tx, _ int64, _, _ int) (int, error) {
			tag, err := tx.Exec(ctx, `
				update holdfast.resume set "offset" = $4, leader_epoch = -1, caught_up_at = null, reader = null, updated_at = now()
				where consumer = $1 and (topic, partition) in (select topic, partition from `+points+` order by 1, 2 for update)`,
				c.ID, s.Topic, s.Partition, s.To)
			return int(tag.RowsAffected()), err
		},
	}, Report{})
	if err != nil {
		return Report{}, err
	}
	return Report{Action: report.Action, DryRun: s.DryRun, Matched: count, Done: count}, nil
}

func (s Seek) target() (flags string) {
	if s.Topic != "" {
		flags += "--topic " + inboxdb.ShellQuote(s.Topic) + " "
	}
	if s.Partition != nil {
		flags += fmt.Sprintf("--partition %d ", *s.Partition)
	}
	return flags + "--to " + cmp.Or(map[int64]string{Earliest: "earliest", Latest: "latest"}[s.To], strconv.FormatInt(s.To, 10))
}
