package relay_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/propagation"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/relay"
)

func TestOnlyCommittedMessagesAreSentAsWritten(t *testing.T) {
	r := newRig(t)
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	r.ctx = propagation.TraceContext{}.Extract(r.ctx, propagation.MapCarrier{"traceparent": parent})
	require.NoError(t, r.begin(message("k", "rolled back")).Rollback(r.ctx))
	r.write(
		outbox.Message{ID: "one", Topic: topic, Key: "k\x00\xff", Value: []byte{0, 255}, Headers: []event.Header{{Key: "null"}}},
		outbox.Message{Topic: topic, Key: "k\x00\xff"},
		outbox.Message{Topic: topic, Key: "k\x00\xff", Value: []byte{}})
	r.start(relay.Config{})
	r.expectLeft(0, 0)

	records := r.records(topic)
	require.Len(t, records, 3)
	assert.Equal(t, "k\x00\xff", string(records[0].Key))
	assert.Equal(t, [][]byte{{0, 255}, nil, {}}, [][]byte{records[0].Value, records[1].Value, records[2].Value})
	assert.Equal(t, []kgo.RecordHeader{
		{Key: outbox.IDHeader, Value: []byte("one")}, {Key: "null"}, {Key: "traceparent", Value: []byte(parent)},
	}, records[0].Headers)
}

func TestAMessageThatCommitsAfterALaterOneIsSent(t *testing.T) {
	r := newRig(t)
	r.start(relay.Config{})
	slow := r.begin(message("a", "4"))
	r.write(message("b", "5"))
	r.expectLeft(0, 0)
	require.Equal(t, map[string][]string{"b": {"5"}}, r.firsts(topic))

	require.NoError(t, slow.Commit(r.ctx))
	r.expectLeft(0, 0)
	assert.Equal(t, map[string][]string{"a": {"4"}, "b": {"5"}}, r.firsts(topic))
}

func TestAWriteOfThisProcessNeedsNoPoll(t *testing.T) {
	r := newRig(t)
	sender, _ := r.start(relay.Config{PollInterval: time.Hour})
	r.eventually(func(c *assert.CollectT) { assert.NoError(c, sender.Ready()) })
	r.write(message("k", "v"))
	r.expectLeft(0, 0)
	assert.Len(t, r.records(topic), 1)
}

func TestAKeysWriterWaitsForTheOneBefore(t *testing.T) {
	r := newRig(t)
	r.write(message("k", "1")) // so that the key's row is locked, and not inserted
	first, second := r.begin(message("k", "2")), r.begin()
	var writing sync.WaitGroup
	writing.Go(func() {
		_, err := outbox.Send(r.ctx, second, message("k", "4"))
		assert.NoError(t, err)
		assert.NoError(t, second.Commit(r.ctx))
	})
	r.eventually(func(c *assert.CollectT) {
		var waiting int
		require.NoError(c, r.pool.QueryRow(r.ctx, `
			select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`).Scan(&waiting))
		assert.Equal(c, 1, waiting)
	})
	_, err := outbox.Send(r.ctx, first, message("k", "3"))
	require.NoError(t, err)
	require.NoError(t, first.Commit(r.ctx))
	writing.Wait()

	r.start(relay.Config{})
	r.expectLeft(0, 0)
	assert.Equal(t, map[string][]string{"k": {"1", "2", "3", "4"}}, r.firsts(topic))
}

func TestSeveralRelaysKeepTheOrderOfConcurrentWriters(t *testing.T) {
	r := newRig(t)
	for range 3 {
		r.start(relay.Config{})
	}
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for i := range 60 {
				assert.NoError(t, pgx.BeginFunc(r.ctx, r.pool, func(tx pgx.Tx) error {
					_, err := outbox.Append(r.ctx, tx, outbox.Event{
						Topic: topic, Key: fmt.Sprint(i % 3), Type: "t", Payload: struct{}{},
					}, "n")
					return err
				}))
			}
		})
	}
	writers.Wait()
	r.expectLeft(0, 0)

	firsts := r.firsts(topic)
	require.Len(t, firsts, 3)
	for _, values := range firsts {
		require.Len(t, values, 80)
		for i, value := range values {
			require.Contains(t, value, fmt.Sprintf(`"payload":{"n":%d}}`, i+1))
		}
	}
}

// freezer stops a relay at its first record, when it has a lease and a batch.
type freezer struct {
	frozen func()
	thaw   <-chan struct{}
}

func (f freezer) OnProduceRecordBuffered(*kgo.Record) { f.frozen(); <-f.thaw }

func TestAFrozenRelayNeitherBlocksNorReorders(t *testing.T) {
	r := newRig(t)
	messages, want := numbered(3, 20)
	r.write(messages[:30]...)
	frozen, freeze := context.WithCancel(r.ctx)
	thawed, thaw := context.WithCancel(r.ctx)
	_, stop := r.start(relay.Config{Kafka: []kgo.Opt{kgo.WithHooks(freezer{freeze, thawed.Done()})}})
	<-frozen.Done()

	r.write(messages[30:]...)
	r.start(relay.Config{})
	r.expectLeft(0, 0)
	thaw()
	stop()
	assert.Len(t, r.records(topic), 90, "the frozen relay repeats its batch")
	assert.Equal(t, want, r.firsts(topic))
}

func TestNewRefusesOptionsMeantForAnotherClient(t *testing.T) {
	r := newRig(t)
	for name, options := range map[string][]kgo.Opt{
		"DefaultProduceTopicAlways": {kgo.DefaultProduceTopic("other"), kgo.DefaultProduceTopicAlways()},
		"TransactionalID":           {kgo.TransactionalID("billing")},
		"ConsumerGroup":             {kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(topic)},
	} {
		_, err := relay.New(relay.Config{Pool: r.pool, Kafka: append(options, kgo.SeedBrokers(r.broker.Addr))})
		assert.ErrorContains(t, err, name)
	}
}

func TestNewRefusesWhatWouldBreakOrder(t *testing.T) {
	r := newRig(t)
	_, err := relay.New(relay.Config{Pool: r.pool, Kafka: []kgo.Opt{kgo.DisableIdempotentWrite()}})
	assert.ErrorContains(t, err, "DisableIdempotentWrite")
	_, err = relay.New(relay.Config{Pool: r.pool})
	assert.ErrorContains(t, err, "Config.Kafka")
}
