package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	groupInterval   = 5 * time.Millisecond // bounds the error of a timing's start
	offsetsInterval = 100 * time.Millisecond
)

// await polls until done, and returns when the poll that said so began.
func (x *run) await(ctx context.Context, what string, interval time.Duration, done func() (bool, error)) (time.Time, error) {
	for {
		began := time.Now()
		ok, err := done()
		for _, p := range x.processes {
			if !p.Running() {
				return began, fmt.Errorf("%s ended before %s:\n%s", p.Name(), what, p.Logs())
			}
		}
		switch {
		case err != nil:
			return began, fmt.Errorf("wait for %s: %w\n%s", what, err, x.processes[0].Logs())
		case ok:
			return began, nil
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return began, fmt.Errorf("wait for %s: %w\n%s", what, ctx.Err(), x.processes[0].Logs())
		}
	}
}

// awaitGroup waits until one of the contender's groups is as asked.
func (x *run) awaitGroup(ctx context.Context, what string, is func(kadm.DescribedGroup) bool) (time.Time, error) {
	var names []string
	for _, name := range x.Contender.groups {
		names = append(names, x.group(name))
	}
	return x.await(ctx, what, groupInterval, func() (bool, error) {
		groups, err := x.servers.Kafka.Admin.DescribeGroups(ctx, names...)
		return slices.ContainsFunc(groups.Sorted(), is), err
	})
}

// awaitJoin returns when the contender has started, and has asked the broker for partitions.
func (x *run) awaitJoin(ctx context.Context) (time.Time, error) {
	return x.awaitGroup(ctx, "its request to join", func(g kadm.DescribedGroup) bool { return len(g.Members) > 0 })
}

// awaitPartitions returns when the contender can begin to fetch.
func (x *run) awaitPartitions(ctx context.Context) (time.Time, error) {
	members := 0
	assigned, err := x.awaitGroup(ctx, "its partitions", func(g kadm.DescribedGroup) bool {
		members = len(g.Members)
		return g.State == "Stable"
	})
	if want := max(1, x.Contender.instances) * max(1, x.Contender.threads); err == nil && members != want {
		err = fmt.Errorf("only %d of %d members joined in time, so a rebalance would be timed", members, want)
	}
	return assigned, err
}

// awaitEnd waits until every group has committed the whole topic, and returns when the last effect
// was committed. PostgreSQL is asked only afterwards, so the probe neither slows nor blurs a run.
func (x *run) awaitEnd(ctx context.Context) (time.Time, error) {
	for _, name := range x.Contender.groups {
		_, err := x.await(ctx, "its last offset", offsetsInterval, func() (bool, error) {
			committed, err := x.servers.Committed(ctx, x.group(name))
			return committed == x.want.Records, err
		})
		if err != nil {
			return time.Time{}, err
		}
	}
	tables := slices.Clone(x.Contender.tables)
	if x.want.Unsettled > 0 {
		tables = append(tables, "holdfast.pending")
	}
	return x.db.LastCommit(ctx, tables)
}

// verify checks the database, after awaitEnd.
func (x *run) verify(ctx context.Context) error {
	totals := map[string]int64{}
	if x.Contender.totals != nil {
		totals = x.Contender.totals(x.want)
	}
	if x.Contender.Holdfast {
		totals[`select count(*) from holdfast.unsettled`] = int64(x.want.Unsettled)
	}
	for query, want := range totals {
		var got int64
		if err := x.db.Pool.QueryRow(ctx, query).Scan(&got); err != nil {
			return err
		}
		if got != want {
			return fmt.Errorf("%q gives %d, but should give %d", query, got, want)
		}
	}
	if !slices.Contains(x.Contender.tables, "stock") {
		return nil
	}
	return x.want.Table.Check(ctx, x.db.Pool)
}
