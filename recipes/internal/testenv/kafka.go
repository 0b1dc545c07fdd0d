package testenv

import (
	"context"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const partitions = 3

// NewTopic creates another topic, whose name ends in suffix. It leaves KAFKA_TOPICS alone.
func (w *World) NewTopic(suffix string) string {
	w.t.Helper()
	topic := w.Name + "." + suffix
	_, err := w.Admin.CreateTopic(w.t.Context(), partitions, -1, nil, topic)
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		_, err := w.Admin.DeleteTopic(context.Background(), topic)
		assert.NoError(w.t, err)
	})
	return topic
}

// Record makes a record. Each header is written as name=value.
func Record(key, value string, headers ...string) *kgo.Record {
	record := kgo.KeyStringRecord(key, value)
	for _, header := range headers {
		name, text, _ := strings.Cut(header, "=")
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(text)})
	}
	return record
}

// Send produces records to w.Topic.
func (w *World) Send(records ...*kgo.Record) {
	w.t.Helper()
	w.SendTo(w.Topic, records...)
}

// SendTo produces records, each to the partition of its key. One record may be sent twice.
func (w *World) SendTo(topic string, records ...*kgo.Record) {
	w.t.Helper()
	var copies []*kgo.Record
	for _, r := range records {
		copies = append(copies, &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: r.Headers})
	}
	require.NoError(w.t, w.kafka.ProduceSync(w.t.Context(), copies...).FirstErr())
}

// Group names a consumer's Kafka group.
func (w *World) Group(consumer string) string { return w.Env["KAFKA_GROUP_PREFIX"] + consumer }

// Drain waits until a consumer has committed the offset of every record in KAFKA_TOPICS.
func (w *World) Drain(consumer string) {
	w.t.Helper()
	w.Eventually(func(c *assert.CollectT) {
		ends, err := w.Admin.ListEndOffsets(w.t.Context(), strings.Split(w.Env["KAFKA_TOPICS"], ",")...)
		require.NoError(c, err)
		require.NoError(c, ends.Error())
		commits, err := w.Admin.FetchOffsets(w.t.Context(), w.Group(consumer))
		require.NoError(c, err)
		ends.Each(func(end kadm.ListedOffset) {
			commit, _ := commits.Lookup(end.Topic, end.Partition)
			assert.Equal(c, end.Offset, max(commit.At, 0), "the offset of partition %d of %s", end.Partition, end.Topic)
		})
	})
}
