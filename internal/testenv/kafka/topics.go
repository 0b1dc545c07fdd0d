package kafka

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

// CreateTopic creates a topic, with optional topic configs, and waits until its partitions answer.
func (b *Broker) CreateTopic(ctx context.Context, topic string, partitions int32, configs map[string]string) error {
	values := make(map[string]*string, len(configs))
	for name, value := range configs {
		values[name] = &value
	}
	if _, err := b.Admin.CreateTopic(ctx, partitions, 1, values, topic); err != nil {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	return host.Until(ctx, func(ctx context.Context) error {
		ends, err := b.Admin.ListEndOffsets(ctx, topic)
		return errors.Join(err, ends.Error())
	})
}

// DeleteTopic deletes a topic, and waits until the broker no longer lists it.
func (b *Broker) DeleteTopic(ctx context.Context, topic string) error {
	if _, err := b.Admin.DeleteTopic(ctx, topic); err != nil {
		return fmt.Errorf("delete topic %s: %w", topic, err)
	}
	return host.Until(ctx, func(ctx context.Context) error {
		topics, err := b.Admin.ListTopics(ctx, topic)
		if err == nil && topics.Has(topic) {
			err = fmt.Errorf("topic %s is still there", topic)
		}
		return err
	})
}

// Produce sends records, each to the partition of its key, and waits for the acknowledgements.
func (b *Broker) Produce(ctx context.Context, records ...*kgo.Record) error {
	return b.ProduceAll(ctx, slices.Values(records))
}

// ProduceAll is Produce for a stream of any length. The options can change the partitioner, the
// compression or the size limit.
func (b *Broker) ProduceAll(ctx context.Context, records iter.Seq[*kgo.Record], options ...kgo.Opt) error {
	// A client of its own has no stale view of a recreated topic or a restarted broker.
	client, err := b.Client(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acknowledged := func(record *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("produce to %s: %w", record.Topic, err))
		}
	}
	for record := range records {
		if ctx.Err() != nil {
			break
		}
		client.Produce(ctx, record, acknowledged)
	}
	_ = client.Flush(ctx) // fails only when ctx ends
	return context.Cause(ctx)
}

// Lag counts the offsets of committed records that a group has yet to commit in the given topics.
func (b *Broker) Lag(ctx context.Context, group string, topics ...string) (int64, error) {
	starts, startErr := b.Admin.ListStartOffsets(ctx, topics...)
	ends, endErr := b.Admin.ListCommittedOffsets(ctx, topics...)
	commits, commitErr := b.commits(ctx, group)
	if err := errors.Join(startErr, starts.Error(), endErr, ends.Error(), commitErr); err != nil {
		return 0, fmt.Errorf("read the lag of group %s: %w", group, err)
	}
	var lag int64
	ends.Each(func(end kadm.ListedOffset) {
		start, _ := starts.Lookup(end.Topic, end.Partition)
		commit, _ := commits.Lookup(end.Topic, end.Partition)
		// A commit past the end is wrong too, and mustn't cancel out another partition's lag.
		behind := end.Offset - max(start.Offset, commit.At)
		lag += max(behind, -behind)
	})
	return lag, nil
}

func (b *Broker) commits(ctx context.Context, group string) (kadm.OffsetResponses, error) {
	commits, err := b.Admin.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return kadm.OffsetResponses{}, nil
	}
	return commits, errors.Join(err, commits.Error())
}

// CaughtUp returns nil if a group's lag is 0. It suits host.Until.
func (b *Broker) CaughtUp(ctx context.Context, group string, topics ...string) error {
	lag, err := b.Lag(ctx, group, topics...)
	if err == nil && lag != 0 {
		err = fmt.Errorf("group %s has a lag of %d", group, lag)
	}
	return err
}
