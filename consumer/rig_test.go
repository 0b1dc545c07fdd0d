package consumer

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	brokers = 3
	// patience ends a test that has failed, and says nothing of speed.
	patience = 60 * time.Second
)

// cluster has the topics a and b. Partition n of each lies on broker n.
type cluster struct {
	t     *testing.T
	seeds kgo.Opt
}

func newCluster(t *testing.T) cluster {
	t.Helper()
	fake, err := kfake.NewCluster(kfake.NumBrokers(brokers), kfake.SeedTopics(brokers, "a", "b"),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": "16777216"}))
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	for n := range int32(brokers) {
		require.NoError(t, fake.MoveTopicPartition("a", n, n))
		require.NoError(t, fake.MoveTopicPartition("b", n, n))
	}
	return cluster{t, kgo.SeedBrokers(fake.ListenAddrs()...)}
}

func (c cluster) client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append(options, c.seeds)...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// producer returns a function that sends its values as one batch.
func (c cluster) producer(codec kgo.CompressionCodec) func(topic string, partition int32, values ...[]byte) {
	client := c.client(kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ManualFlushing(), kgo.ProducerBatchMaxBytes(16<<20))
	return func(topic string, partition int32, values ...[]byte) {
		c.t.Helper()
		for _, value := range values {
			client.Produce(c.t.Context(), &kgo.Record{Topic: topic, Partition: partition, Value: value},
				func(_ *kgo.Record, err error) { assert.NoError(c.t, err) })
		}
		require.NoError(c.t, client.Flush(c.t.Context()))
	}
}

// consume runs a consumer of both topics, until stop is called or the test ends.
func (c cluster) consume(r *handlers.Registry, config Config) (consumer *Consumer, stop func()) {
	c.t.Helper()
	config.Kafka, config.Topics, config.Logger = []kgo.Opt{c.seeds}, []string{"a", "b"}, slog.New(slog.DiscardHandler)
	consumer, err := New(r, config)
	require.NoError(c.t, err)
	ctx, cancel := context.WithCancel(c.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(c.t, consumer.Run(ctx))
	}()
	stop = func() {
		cancel()
		<-done
	}
	c.t.Cleanup(stop)
	return consumer, stop
}

// expect waits until a query gives that text.
func expect(t *testing.T, pool *pgxpool.Pool, query, want string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var got string
		require.NoError(c, pool.QueryRow(t.Context(), query).Scan(&got))
		assert.Equal(c, want, got)
	}, patience, 20*time.Millisecond)
}
