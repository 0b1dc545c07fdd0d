package kafka_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/kafka"
)

func TestATruncatedLogTellsWhereItsOldEpochEndsBeforeAnyWrite(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	broker, err := kafka.New(ctx, kafka.Options{})
	require.NoError(t, err)
	defer broker.Close()
	require.NoError(t, broker.CreateTopic(ctx, "topic", 1, nil))
	require.NoError(t, broker.Produce(ctx, &kgo.Record{Topic: "topic"}))
	mark, err := broker.Mark("topic")
	require.NoError(t, err)
	require.NoError(t, broker.Produce(ctx, &kgo.Record{Topic: "topic"}))
	require.NoError(t, broker.Truncate(ctx, mark))

	var ends kadm.OffsetsForLeaderEpochs
	require.NoError(t, host.Until(ctx, func(ctx context.Context) (err error) {
		ends, err = broker.Admin.OffsetForLeaderEpoch(ctx, kadm.OffsetForLeaderEpochRequest{"topic": {0: 0}})
		return errors.Join(err, ends["topic"][0].Err)
	}))
	require.EqualValues(t, 1, ends["topic"][0].EndOffset)
}
