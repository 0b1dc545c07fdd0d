package integration

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/handlers/approval"
	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestFollowUpsAreSentOverOneConnectionAndARebuildRepeatsThem(t *testing.T) {
	t.Parallel()
	broker, err := kafka.New(t.Context(), kafka.Options{}) // the topic's name is fixed, so it can't be shared
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	require.NoError(t, broker.CreateTopic(t.Context(), approval.FollowUpTopic, 1, nil))
	reader, err := broker.Client(kgo.ConsumeTopics(approval.FollowUpTopic))
	require.NoError(t, err)
	t.Cleanup(reader.Close)

	build := func() (values []string) {
		w := newWorldOn(t, approvalView, sharedServer, broker)
		instance := w.start(process.Env{"DATABASE_URL": w.db.URL + "&pool_max_conns=1"})
		w.deliver(sample.Approved("A", 2), sample.Approved("A", 1), sample.Approved("A", 1))
		w.expect(`select count(*) from holdfast.outbox`, "0")
		w.stop(instance)
		for len(values) < 2 {
			fetches := reader.PollFetches(w.ctx())
			require.NoError(t, fetches.Err())
			fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
		}
		return values
	}
	first := build()
	require.Len(t, first, 2)
	var sent [2]struct {
		ID      string `json:"event_id"`
		Payload approval.FollowUp
	}
	for i, value := range first {
		require.NoError(t, json.Unmarshal([]byte(value), &sent[i]))
	}
	assert.Equal(t, []string{"A1", "A2"}, []string{sent[0].Payload.Cause, sent[1].Payload.Cause})
	assert.NotEqual(t, sent[0].ID, sent[1].ID)
	assert.Equal(t, first, build())
}
