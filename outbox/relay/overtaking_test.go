package relay_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/pace"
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

func TestNothingOvertakesAMessageThatIsRefusedWhileOthersAreBuffered(t *testing.T) {
	const followers = 40
	r := newRig(t)
	messages := []outbox.Message{message("k", oversized)}
	for i := range followers {
		messages = append(messages, message("k", fmt.Sprint(i)))
	}
	r.write(messages...)
	slow := &dawdler{records: followers, each: 50 * time.Millisecond} // in all, longer than the client lingers
	r.start(relay.Config{Kafka: []kgo.Opt{kgo.WithHooks(slow)}})

	r.eventually(func(c *assert.CollectT) {
		counts, err := outboxdb.Count(r.ctx, r.pool)
		require.NoError(c, err)
		assert.EqualValues(c, 1, counts.Unsendable)
	})
	require.Empty(t, r.firsts(topic))
	r.expectWaiting(followers)
}

// saboteur has a refresh of the metadata fail between the messages "first" and "second",
// and the relay hear of that late.
type saboteur struct {
	client  *kgo.Client
	failing atomic.Bool
	once    sync.Once
	failed  pace.Signal
}

func (s *saboteur) OnNewClient(client *kgo.Client) { s.client = client }

func (s *saboteur) OnProduceRecordBuffered(r *kgo.Record) {
	if string(r.Value) == "second" {
		s.once.Do(func() {
			s.failing.Store(true)
			s.client.ForceMetadataRefresh()
			pace.Sleep(context.Background(), 900*time.Millisecond, s.failed)
			s.failing.Store(false)
		})
	}
}

func (s *saboteur) OnProduceRecordUnbuffered(_ *kgo.Record, err error) {
	if err != nil {
		s.failed.Raise()
		time.Sleep(100 * time.Millisecond)
	}
}

func TestNothingOvertakesAMessageThatTheClientGivesUpOn(t *testing.T) {
	r := newRig(t)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic), kfake.EnableSASL(), kfake.Superuser("PLAIN", "u", "p"))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	s := &saboteur{failed: pace.NewSignal()}
	cluster.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, errors.New("hang up"), s.failing.Load()
	})
	reach := []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.SASL(plain.Plain(func(context.Context) (plain.Auth, error) {
		if s.failing.Load() {
			return plain.Auth{}, errors.New("no credentials just now")
		}
		return plain.Auth{User: "u", Pass: "p"}, nil
	}))}
	r.start(relay.Config{Kafka: append(reach, kgo.WithHooks(s))})
	r.write(message("k", "warm"))
	r.expectLeft(0, 0)
	r.write(message("k", "first"), message("k", "second"))
	r.expectLeft(0, 0)

	reader, err := kgo.NewClient(append(reach, kgo.ConsumeTopics(topic))...)
	require.NoError(t, err)
	defer reader.Close()
	var values []string
	for len(values) < 3 {
		fetches := reader.PollFetches(r.ctx)
		require.NoError(t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { values = append(values, string(record.Value)) })
	}
	assert.Equal(t, []string{"warm", "first", "second"}, values)
}

func TestMessagesThatMissTheirBatchFollowInOrder(t *testing.T) {
	r := newRig(t)
	messages, want := numbered(3, 10)
	r.write(append(messages, message("", "no key"))...)
	want[""] = []string{"no key"}
	r.start(relay.Config{Kafka: []kgo.Opt{kgo.WithHooks(&dawdler{records: 30, each: 50 * time.Millisecond})}})
	r.expectLeft(0, 0)
	assert.Equal(t, want, r.firsts(topic))
	assert.Len(t, r.records(topic), 31, "none is sent twice")
}
