package trial

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/bench/internal/servers"
	"github.com/holdfast/holdfast/internal/testenv/history"
)

const (
	markers        = 350
	warmUpMarkers  = 50 // the first ones, which aren't counted
	markerInterval = 15 * time.Millisecond
)

// latency times markers, single events that each create a stock, from produce to visible.
// Meanwhile the workload arrives at load records a second.
func (r *Runner) latency(ctx context.Context, t Trial, load float64) (Sample, error) {
	topic := "live-" + rand.Text()
	if err := r.servers.Kafka.CreateTopic(ctx, topic, servers.Partitions, nil); err != nil {
		return nil, err
	}
	defer func() { _ = r.servers.Kafka.DeleteTopic(ctx, topic) }() // else it goes with the broker

	t.Workload.History.Count = int(load * (markers * markerInterval).Seconds())
	background := slices.Collect(t.Workload.Records(topic)) // made now, so that it takes no CPU later
	x, err := r.start(ctx, t, topic, t.Workload.Outcome())
	if err != nil {
		return nil, err
	}
	defer x.close()
	if _, err := x.awaitPartitions(ctx); err != nil {
		return nil, err
	}

	var delays []float64
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return x.servers.Kafka.ProduceAll(groupCtx, paced(background, load)) })
	group.Go(func() (err error) {
		delays, err = x.timeMarkers(groupCtx)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, x.processes[0].Logs())
	}
	if _, err := x.awaitEnd(ctx); err != nil {
		return nil, err
	}
	_, peak, err := x.usage()
	if err != nil {
		return nil, err
	}
	slices.Sort(delays)
	return Sample{
		Load:    load,
		P50:     stat.Quantile(0.5, stat.Empirical, delays, nil),
		P99:     stat.Quantile(0.99, stat.Empirical, delays, nil),
		PeakRSS: peak,
	}, x.verify(ctx)
}

// paced yields records no faster than rate a second.
func paced(records []*kgo.Record, rate float64) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		began := time.Now()
		for i, record := range records {
			time.Sleep(time.Duration(float64(i)/rate*float64(time.Second)) - time.Since(began))
			if !yield(record) {
				return
			}
		}
	}
}

// timeMarkers returns each marker's delay in milliseconds. It sends by the clock, whether or not
// earlier ones have arrived, so a stall counts against every marker that it delays.
func (x *run) timeMarkers(ctx context.Context) ([]float64, error) {
	client, err := x.servers.Kafka.Client(kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	defer client.Close()

	var delays []float64
	sentAt := map[string]time.Time{} // of those not yet visible
	began := time.Now()
	for sent := 0; len(delays) < markers; {
		untilNext := time.Duration(sent)*markerInterval - time.Since(began)
		if len(sentAt) == 0 {
			time.Sleep(untilNext)
		}
		if sent < markers && (untilNext <= 0 || len(sentAt) == 0) {
			record := x.marker(sent)
			sentAt[string(record.Key)] = time.Now()
			client.Produce(ctx, record, nil) // a lost one is never visible, and the run times out
			sent++
		}

		// Go's own sleep is too coarse for this, and not pausing would take a core.
		pause := unix.NsecToTimeval((200 * time.Microsecond).Nanoseconds() * int64(len(sentAt)))
		_, _ = unix.Select(0, nil, nil, nil, &pause)
		rows, _ := x.db.Pool.Query(ctx, `
			select id from unnest($1::text[]) id where (select true from stock where stock_id = id)`,
			slices.Collect(maps.Keys(sentAt)))
		visible, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			return nil, err
		}
		for _, id := range visible {
			delays = append(delays, milliseconds(time.Since(sentAt[id])))
			delete(sentAt, id)
		}
	}
	return delays[warmUpMarkers:], nil
}

// marker returns a record that creates a stock, and adds it to what is expected.
func (x *run) marker(number int) *kgo.Record {
	e := history.Event{
		ID: uuid.New(), Type: history.Created, OccurredAt: time.Now(),
		StockID: fmt.Sprint("marker-", number), Sequence: 1, ProductID: "marker",
	}
	x.want.Table.Apply(e)
	x.want.Records++
	return &kgo.Record{Topic: x.topic, Key: []byte(e.StockID), Value: e.JSON()}
}
