package inboxdb

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/order"
)

// Tally counts the unsettled records of one state and reason.
type Tally struct {
	State  order.Outcome
	Reason order.Reason
	Count  int64
	// Oldest is when the first of them was received, or zero if there is none.
	Oldest time.Time
}

// Tallies returns one for each state and reason that there can be, so that a gauge falls
// back to 0. It reads all the consumer's unsettled rows, so it is not for a tight loop.
func Tallies(ctx context.Context, pool *pgxpool.Pool, consumer string) ([]Tally, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	found, err := SelectAll[Tally](ctx, pool, `
		select state, reason, count(*), min(received_at) from holdfast.pending
		where consumer = (select id from holdfast.consumer where name = $1) group by state, reason`, consumer)
	if err != nil {
		return nil, err
	}
	all := []Tally{{State: order.Held, Reason: order.Predecessor}, {State: order.Retrying, Reason: order.Failed}}
	for _, reason := range reasons {
		if reason != order.Predecessor {
			all = append(all, Tally{State: order.Parked, Reason: reason})
		}
	}
	for _, f := range found {
		if i := slices.IndexFunc(all, func(t Tally) bool { return t.State == f.State && t.Reason == f.Reason }); i >= 0 {
			all[i] = f
		}
	}
	return all, nil
}
