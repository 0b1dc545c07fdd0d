package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
)

// eventually waits until check returns nil.
func (w *world) eventually(check func(context.Context) error) {
	w.t.Helper()
	require.NoError(w.t, host.Until(w.ctx(), check))
}

// drain waits for a lag of 0 in every consumer's group. Each record is then settled or stored, so a
// check that something did not happen belongs after it.
func (w *world) drain() {
	w.t.Helper()
	for _, consumer := range w.consumers() {
		w.eventually(func(ctx context.Context) error {
			return w.broker.CaughtUp(ctx, w.group(consumer), w.topics()...)
		})
	}
}

func (w *world) lag(consumer string) int64 {
	w.t.Helper()
	lag, err := w.broker.Lag(w.ctx(), w.group(consumer), w.topics()...)
	require.NoError(w.t, err)
	return lag
}

// members counts the members of a consumer's group.
func (w *world) members(ctx context.Context, consumer string) (int, error) {
	groups, err := w.broker.Admin.DescribeGroups(ctx, w.group(consumer))
	return len(groups[w.group(consumer)].Members), err
}

// expectMembers waits until every consumer's group has this many members.
func (w *world) expectMembers(want int) {
	w.t.Helper()
	for _, consumer := range w.consumers() {
		w.eventually(func(ctx context.Context) error {
			got, err := w.members(ctx, consumer)
			if err == nil && got != want {
				err = fmt.Errorf("%s has %d members, not %d", consumer, got, want)
			}
			return err
		})
	}
}

// expect waits until a query returns exactly these rows, in any order. A row reads "A | 1 | -",
// where "-" is null.
func (w *world) expect(query string, want ...string) {
	w.t.Helper()
	want = slices.Sorted(slices.Values(want))
	w.eventually(func(ctx context.Context) error {
		got, err := postgres.Query(ctx, w.pool, query)
		slices.Sort(got.Rows)
		if err == nil && !slices.Equal(got.Rows, want) {
			err = fmt.Errorf("%s\ngot:\n  %s\nwant:\n  %s", query, strings.Join(got.Rows, "\n  "), strings.Join(want, "\n  "))
		}
		return err
	})
}

// expectStock takes rows of "stock | quantity".
func (w *world) expectStock(want ...string) {
	w.t.Helper()
	w.expect(`select stock_id, quantity from stock`, want...)
}

// expectOffsetsInAll waits until the resume points of all consumers add up to sum.
func (w *world) expectOffsetsInAll(sum string) {
	w.t.Helper()
	w.expect(`select sum("offset") from holdfast.resume`, sum)
}

// expectUnsettled takes rows of "event | state | reason".
func (w *world) expectUnsettled(want ...string) {
	w.t.Helper()
	w.expect(`select event_id, state, reason from holdfast.unsettled`, want...)
}

// expectDetail waits until an unsettled event's detail mentions text.
func (w *world) expectDetail(eventID, text string) {
	w.t.Helper()
	w.eventually(func(ctx context.Context) error {
		var detail string
		err := w.pool.QueryRow(ctx, `select detail from holdfast.unsettled where event_id = $1`, eventID).Scan(&detail)
		if err == nil && !strings.Contains(detail, text) {
			err = fmt.Errorf("the detail of %s doesn't mention %q: %s", eventID, text, detail)
		}
		return err
	})
}

// expectBlocked waits until some connection waits for a lock on a table.
func (w *world) expectBlocked(table string) {
	w.t.Helper()
	w.expect(`select count(*) > 0 from pg_locks join pg_database d on d.oid = database
		where datname = current_database() and relation = '`+table+`'::regclass and not granted`, "t")
}
