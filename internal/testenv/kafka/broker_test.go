package kafka_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/kafka"
)

func TestRecordsAndCommitsSurviveARestart(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	broker, err := kafka.New(ctx, kafka.Options{})
	require.NoError(t, err)
	defer broker.Close()
	requireLag := func(want int64) {
		t.Helper()
		lag, err := broker.Lag(ctx, "group", "topic")
		require.NoError(t, err)
		require.Equal(t, want, lag)
	}

	require.NoError(t, broker.CreateTopic(ctx, "topic", 1, nil))
	require.NoError(t, broker.Produce(ctx, &kgo.Record{Topic: "topic"}, &kgo.Record{Topic: "topic"}))
	requireLag(2)
	var offsets kadm.Offsets
	offsets.AddOffset("topic", 0, 1, -1)
	require.NoError(t, broker.Admin.CommitAllOffsets(ctx, "group", offsets))

	require.NoError(t, broker.Restart(ctx))
	requireLag(1)

	require.NoError(t, broker.DeleteTopic(ctx, "topic"))
	require.Error(t, broker.Produce(ctx, &kgo.Record{Topic: "topic"}))
}
