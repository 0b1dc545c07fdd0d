package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// transact produces events in a Kafka transaction, and commits or aborts it.
func (w *world) transact(end kgo.TransactionEndTry, events ...sample.Event) {
	w.t.Helper()
	client, err := w.broker.Client(kgo.TransactionalID(w.topic))
	require.NoError(w.t, err)
	defer client.Close()
	require.NoError(w.t, client.BeginTransaction())
	require.NoError(w.t, client.ProduceSync(w.ctx(), sample.Records(w.topic, events...)...).FirstErr())
	require.NoError(w.t, client.EndTransaction(w.ctx(), end))
}

func TestAnAbortedKafkaTransactionIsNotRead(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	w.start()
	w.send(sample.Created("A", 1))
	w.transact(kgo.TryAbort, sample.Increased("A", 2, 100).WithID("aborted"))
	w.transact(kgo.TryCommit, sample.Increased("A", 2, 7))
	w.expectHealed("A | 7")
}

func TestCommitsPassTheHolesOfACompactedLog(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	w.topic += ".compacted"
	w.env["KAFKA_TOPICS"] = w.topic
	require.NoError(t, w.broker.CreateTopic(w.ctx(), w.topic, 1,
		map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}))
	w.send(slices.Concat(
		[]sample.Event{sample.Created("A", 1)},
		slices.Repeat([]sample.Event{sample.Created("B", 1)}, 7),
		slices.Repeat([]sample.Event{sample.Created("C", 1)}, 33))...)
	w.transact(kgo.TryCommit, sample.Created("D", 1))
	w.eventually(func(ctx context.Context) error {
		if cluster := w.broker.Fake(); cluster != nil {
			cluster.Compact()
		}
		offsets, err := w.offsetsUpTo(ctx, 40)
		if err == nil && !slices.Equal(offsets, []int64{0, 7, 40}) {
			err = fmt.Errorf("the log has the offsets %v", offsets)
		}
		return err
	})

	w.start()
	w.expectHealed("A | 0", "B | 0", "C | 0", "D | 0")
}

func (w *world) offsetsUpTo(ctx context.Context, last int64) (offsets []int64, err error) {
	reader, err := w.broker.Client(kgo.ConsumeTopics(w.topic), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for err == nil && !slices.Contains(offsets, last) {
		fetches := reader.PollFetches(ctx)
		for record := range fetches.RecordsAll() {
			if record.Offset <= last {
				offsets = append(offsets, record.Offset)
			}
		}
		err = fetches.Err()
	}
	return offsets, err
}

func TestOddBytesAreHeldAsTheyCame(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	w.start()
	early := sample.Increased("A", 2, 5).With("note", json.RawMessage(`"\u0000 \ud800"`)).JSON()
	w.sendTo(0, early)
	w.expect(`select state, encode(value, 'hex') from holdfast.unsettled`, fmt.Sprintf("held | %x", early))

	first := sample.Created("A", 1).JSON()
	w.sendTo(0, append([]byte("\xEF\xBB\xBF"), first...))
	w.expectHealed("A | 5")
	w.sendTo(0, first)
	w.expectHealed("A | 5")
}

func TestPartitionsUnderBackPressureMoveAndComeBack(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	w.env["HOLDFAST_BUFFER_BYTES"] = "100000"
	w.start()
	w.deliver(sample.Created("A", 1))
	unlock := w.lockRows()
	const backlog = 300
	for partition := range partitions {
		var values [][]byte
		for n := partition; n < backlog; n += partitions {
			values = append(values, sample.Increased("A", 2+n, 1).With("padding", strings.Repeat("x", 5000)).JSON())
		}
		w.sendTo(int32(partition), values...)
	}
	w.expectWaiting()

	visitor := w.start()
	w.expectSharedPartitions(2)
	w.stop(visitor)
	w.expectSharedPartitions(1)
	unlock()
	w.expectHealed(fmt.Sprint("A | ", backlog))
}
