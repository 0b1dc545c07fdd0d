package console

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
)

// readUpTo is a survey of one consumer, with an offset for each partition.
func readUpTo(readers int, offsets ...int64) survey {
	status := inspect.ConsumerStatus{Name: "c", Readers: readers, Lag: 3}
	for partition, offset := range offsets {
		status.Partitions = append(status.Partitions, inspect.PartitionStatus{Partition: int32(partition), Offset: offset})
	}
	return survey{consumers: []inspect.ConsumerStatus{status}}
}

func TestSamples(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	seen := new(overview).
		next(at(0), readUpTo(1, 100, 100)).
		next(at(10), readUpTo(1, 150, 130)).
		next(at(20), readUpTo(1, 170, inbox.Earliest, 9000)). // a seek, and a new partition
		failed(at(30), context.DeadlineExceeded)
	assert.Contains(t, seen.Problem, "isn't answering")
	assert.Equal(t, at(20), seen.At)

	seen = seen.next(at(40), readUpTo(0, 190, 500, 9000))
	assert.Empty(t, seen.Problem)
	lag, none := new(int64(3)), new(0.0)
	assert.Equal(t, []point{
		{at(0), lag, nil, none},
		{at(10), lag, new(8.0), none},
		{at(20), lag, new(2.0), none},
		{at(30), nil, nil, nil},
		{at(40), nil, new(1.0), none},
	}, seen.Consumers[0].Samples)
}

func TestOnlyTheNewestSamplesAreKept(t *testing.T) {
	seen := new(overview)
	for second := range int64(maxSamples + 10) {
		seen = seen.next(time.Unix(second, 0), readUpTo(1))
	}
	require.Len(t, seen.Consumers[0].Samples, maxSamples)
	assert.Equal(t, time.Unix(10, 0), seen.Consumers[0].Samples[0].At)
}
