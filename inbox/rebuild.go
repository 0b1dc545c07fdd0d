package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/inboxdb"
)

// A rebuild is a consumer that follows a live one. Until their swap it applies only what
// the live one has settled (rebuild_live.go), and repeats its operators' decisions
// (rebuild_decisions.go). So no event's messages are sent twice, or by neither.

func (in *Inbox) checkNotReplaced(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	switch c, err := inboxdb.Find(ctx, in.pool, "name = $1", in.consumer.Name); {
	case c.Successor != 0:
		return ErrReplaced
	case !errors.Is(err, pgx.ErrNoRows):
		return err
	}
	return nil
}

// tieToLive stores whom a consumer rebuilds. From then on the database's word counts, so an
// instance that doesn't declare it can't send messages again.
func (in *Inbox) tieToLive(ctx context.Context, self inboxdb.Consumer) (err error) {
	if self.Rebuilds == 0 && in.consumer.Rebuilds != "" {
		self.Rebuilds, err = in.beginRebuild(ctx)
	}
	if err != nil || self.Rebuilds == 0 {
		return err
	}
	if in.live, err = inboxdb.Find(ctx, in.pool, "id = $1", self.Rebuilds); err != nil {
		return err
	}
	switch declared := in.consumer.Rebuilds; {
	case declared != "" && declared != in.live.Name:
		return fmt.Errorf("%w: consumer %q is a rebuild of %q, not of %q; use a new name", ErrRefused, self.Name, in.live.Name, declared)
	case in.live.Successor != 0 && in.live.Successor != in.id:
		return fmt.Errorf("%w: another rebuild has replaced consumer %q; rebuild that one, under a new name", ErrRefused, in.live.Name)
	}
	in.swapped.Store(in.live.Successor == in.id)
	return nil
}

func (in *Inbox) beginRebuild(ctx context.Context) (live int32, err error) {
	var settled, unread bool
	err = in.pool.QueryRow(ctx, `
		select c.id, c.rebuilds is null or (select successor is not null from holdfast.consumer where id = c.rebuilds),
		       (select rebuilds is not null or not exists (select from holdfast.resume where consumer = $2)
		        from holdfast.consumer where id = $2)
		from holdfast.consumer c where name = $1`, in.consumer.Rebuilds, in.id).Scan(&live, &settled, &unread)
	switch {
	case errors.Is(err, pgx.ErrNoRows): // it may be starting beside this one
		return 0, fmt.Errorf("there is nothing to rebuild: no consumer named %q has run on this database", in.consumer.Rebuilds)
	case err != nil:
		return 0, err
	case !settled:
		return 0, fmt.Errorf("%w: consumer %q is itself a rebuild that has not been swapped in", ErrRefused, in.consumer.Rebuilds)
	case !unread:
		return 0, fmt.Errorf("%w: consumer %q has already run without being a rebuild; use a new name", ErrRefused, in.consumer.Name)
	}
	err = in.pool.QueryRow(ctx, `update holdfast.consumer set rebuilds = coalesce(rebuilds, $2) where id = $1 returning rebuilds`, in.id, live).Scan(&live)
	return live, err
}

// Rebuild is what a record source must know of a rebuild that awaits its swap.
type Rebuild struct {
	// NeedsHistory says that it was never seeded, so it has to read from the first record ever.
	NeedsHistory bool
	// Now is the database's clock, by which a swap judges [Point.CaughtUpAt].
	Now time.Time
}

// Rebuilding returns nil unless the consumer is a rebuild that awaits its swap. Once it has
// returned nil without an error it always does, and no longer asks the database.
func (in *Inbox) Rebuilding(ctx context.Context) (*Rebuild, error) {
	if in.live.ID == 0 || in.swapped.Load() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var r Rebuild
	var successor int32
	err := in.pool.QueryRow(ctx, `
		select now(), coalesce(successor, 0),
		       not exists (select from holdfast.action where consumer = $2 and command = 'seed' and finished_at is not null)
		from holdfast.consumer where id = $1`, in.live.ID, in.consumer.Name).Scan(&r.Now, &successor, &r.NeedsHistory)
	switch {
	case err != nil:
		return nil, err
	case successor == in.id:
		in.swapped.Store(true)
		return nil, nil
	}
	return &r, nil
}
