// Command byhand is franz-go and pgx with a worker a partition. Its argument says what a worker
// does with a batch: "pipelined" is peer C, "summed" is peer D, and "copy" is the limit.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/bench/contenders/peer"
)

// writeFunc commits one batch.
type writeFunc func(context.Context, *pgxpool.Pool, []*kgo.Record) error

// A writer commits batches of up to size records.
type writer struct {
	size  int
	write writeFunc
}

var writers = map[string]writer{
	"pipelined": {1000, deduplicated(pipeline)},
	"summed":    {10_000, deduplicated(sum)},
	"copy":      {10_000, copyInbox},
}

func main() { peer.Main(run) }

// run never gives up a partition, as it is its group's only member.
func run(ctx context.Context, settings peer.Settings, pool *pgxpool.Pool) error {
	w, ok := writers[os.Args[len(os.Args)-1]]
	if !ok {
		return fmt.Errorf("usage: %s pipelined|summed|copy", os.Args[0])
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(settings.Brokers...),
		kgo.ConsumerGroup(settings.Group()),
		kgo.ConsumeTopics(settings.Topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(200*time.Millisecond),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	workers, ctx := errgroup.WithContext(ctx)
	queues := make([]chan []*kgo.Record, settings.Partitions)
	for i := range queues {
		queues[i] = make(chan []*kgo.Record, 4) // so that a slow partition doesn't starve the rest
		workers.Go(func() error { return w.work(ctx, client, pool, queues[i]) })
	}
	workers.Go(func() error { return dispatch(ctx, client, queues) })
	return workers.Wait()
}

func dispatch(ctx context.Context, client *kgo.Client, queues []chan []*kgo.Record) error {
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			select {
			case queues[p.Partition] <- p.Records:
			case <-ctx.Done():
			}
		})
	}
}

func (w writer) work(ctx context.Context, client *kgo.Client, pool *pgxpool.Pool, queue <-chan []*kgo.Record) error {
	var pending []*kgo.Record
	for {
		// Fill the batch from what has been fetched, but wait only when there is nothing to do.
		for len(pending) == 0 || len(pending) < w.size && len(queue) > 0 {
			select {
			case records := <-queue:
				pending = append(pending, records...)
			case <-ctx.Done():
				return nil
			}
		}
		batch := pending[:min(w.size, len(pending))]
		pending = pending[len(batch):]
		if err := w.write(ctx, pool, batch); err != nil {
			return err
		}
		client.MarkCommitRecords(batch[len(batch)-1])
	}
}
