package relay_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/relay"
)

// dawdler delays the first records on their way into a partition's buffer, as a busy machine may.
type dawdler struct {
	records int64
	each    time.Duration
	seen    atomic.Int64
}

func (d *dawdler) OnProduceRecordPartitioned(*kgo.Record, int32) {
	if d.seen.Add(1) <= d.records {
		time.Sleep(d.each)
	}
}

type clientCounter struct{ atomic.Int64 }

func (c *clientCounter) OnNewClient(*kgo.Client) { c.Add(1) }

func TestNothingOvertakesAMessageThatIsRefusedWhileOthersAreBuffered(t *testing.T) {
	const followers = 40
	r := newRig(t)
	messages := []outbox.Message{message("k", oversized)}
	for i := range followers {
		messages = append(messages, message("k", fmt.Sprint(i)))
	}
	var clients clientCounter
	slow := &dawdler{records: followers, each: 50 * time.Millisecond} // in all, longer than the client lingers
	r.start(relay.Config{Kafka: []kgo.Opt{kgo.WithHooks(slow, &clients)}})
	clients.Store(0)
	r.write(messages...)

	r.eventually(func(c *assert.CollectT) {
		counts, err := outboxdb.Count(r.ctx, r.pool)
		require.NoError(c, err)
		assert.EqualValues(c, 1, counts.Unsendable)
	})
	require.Empty(t, r.firsts(topic))
	r.expectWaiting(followers)
	assert.EqualValues(t, 1, clients.Load(), "the refusal waited for the others, so the client was not given up")
}

type batchCounter struct{ atomic.Int64 }

func (b *batchCounter) OnProduceBatchWritten(kgo.BrokerMetadata, string, int32, kgo.ProduceBatchMetrics) {
	b.Add(1)
}

// A broker that has forgotten an idle producer takes a second batch though it refused the first.
func TestAPartitionsMessagesGoInOneBatch(t *testing.T) {
	r := newRig(t)
	var batches batchCounter
	messages, want := numbered(1, 10)
	r.start(relay.Config{Kafka: []kgo.Opt{kgo.WithHooks(&dawdler{records: 10, each: 2 * time.Millisecond}, &batches)}})
	for _, half := range [][]outbox.Message{messages[:5], messages[5:]} { // a new client, and a warm one
		r.write(half...)
		r.expectLeft(0, 0)
	}
	assert.Equal(t, want, r.firsts(topic))
	r.eventually(func(c *assert.CollectT) { assert.EqualValues(c, 2, batches.Load()) })
}
