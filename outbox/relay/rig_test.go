package relay_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/relay"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	topic = "out"
	// patience ends a test that has failed, and says nothing of speed.
	patience = 60 * time.Second
)

// rig is a database with an outbox, and a broker whose topic takes batches of 2,000 bytes.
type rig struct {
	t      *testing.T
	ctx    context.Context
	pool   *pgxpool.Pool
	broker *kafka.Broker
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	broker, err := kafka.New(ctx, kafka.Options{Kind: kafka.Fake})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	require.NoError(t, broker.CreateTopic(ctx, topic, 2, map[string]string{"max.message.bytes": "2000"}))
	r := &rig{t, ctx, pgtest.Pool(t), broker}
	require.NoError(t, outbox.Migrate(ctx, r.pool))
	return r
}

// start runs a relay until stop is called or the test ends.
func (r *rig) start(config relay.Config) (_ *relay.Relay, stop func()) {
	if config.Pool == nil {
		config.Pool = r.pool
	}
	config.Kafka = append([]kgo.Opt{kgo.SeedBrokers(r.broker.Addr)}, config.Kafka...)
	config.Logger = slog.New(slog.NewTextHandler(r.t.Output(), nil))
	sender, err := relay.New(config)
	require.NoError(r.t, err)
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(r.t, sender.Run(ctx)) })
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return sender, stop
}

func message(key, value string) outbox.Message {
	return outbox.Message{Topic: topic, Key: key, Value: []byte(value)}
}

// begin writes messages in a transaction, and leaves it open.
func (r *rig) begin(messages ...outbox.Message) pgx.Tx {
	tx, err := r.pool.Begin(r.ctx)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	for _, m := range messages {
		_, err := outbox.Send(r.ctx, tx, m)
		require.NoError(r.t, err)
	}
	return tx
}

func (r *rig) write(messages ...outbox.Message) {
	require.NoError(r.t, r.begin(messages...).Commit(r.ctx))
}

func (r *rig) eventually(check func(*assert.CollectT)) {
	r.t.Helper()
	require.EventuallyWithT(r.t, check, patience/2, 10*time.Millisecond)
}

// expectLeft waits until the outbox has that many messages.
func (r *rig) expectLeft(backlog, unsendable int64) {
	r.t.Helper()
	r.eventually(func(c *assert.CollectT) {
		counts, err := outboxdb.Count(r.ctx, r.pool)
		require.NoError(c, err)
		assert.Equal(c, []int64{backlog, unsendable}, []int64{counts.Backlog, counts.Unsendable})
	})
}

// records reads all that a topic has.
func (r *rig) records(topic string) (records []*kgo.Record) {
	ends, err := r.broker.Admin.ListEndOffsets(r.ctx, topic)
	require.NoError(r.t, err)
	var total int
	for _, end := range ends[topic] {
		total += int(end.Offset)
	}
	client, err := r.broker.Client(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(50*time.Millisecond))
	require.NoError(r.t, err)
	defer client.Close()
	for len(records) < total {
		fetches := client.PollFetches(r.ctx)
		require.NoError(r.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// firsts returns each key's values in the order in which they first appear.
func (r *rig) firsts(topic string) map[string][]string {
	values := map[string][]string{}
	for _, record := range r.records(topic) {
		if key, value := string(record.Key), string(record.Value); !slices.Contains(values[key], value) {
			values[key] = append(values[key], value)
		}
	}
	return values
}

// numbered returns count messages for each of some keys, and what firsts should give.
func numbered(keys, count int) (messages []outbox.Message, want map[string][]string) {
	want = map[string][]string{}
	for i := range keys * count {
		key, value := fmt.Sprint("k", i%keys), fmt.Sprint(i)
		messages, want[key] = append(messages, message(key, value)), append(want[key], value)
	}
	return messages, want
}
