package consumer

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func padding(size int) []byte { return bytes.Repeat([]byte("x"), size) }

// inflating returns a client of topic a, with the smallest limit: 1 MiB.
func (c cluster) inflating() (*inflater, *kgo.Client) {
	f := new(inflater)
	return f, c.client(append(f.start(1), kgo.ConsumeTopics("a"))...)
}

// drain polls as a session does, and returns the number of polls and the largest one's bytes.
func drain(t *testing.T, f *inflater, client *kgo.Client, records int) (polls, most int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for ; records > 0; polls++ {
		fetches, size := client.PollRecords(ctx, pollRecords), 0
		require.NoError(t, ctx.Err())
		f.polled(client, fetches)
		fetches.EachRecord(func(r *kgo.Record) {
			records, size = records-1, size+len(r.Value)
			r.Recycle()
		})
		most = max(most, size)
	}
	return polls, most
}

func TestAFetchExpandsToLittleMoreThanTheLimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	send := c.producer(kgo.ZstdCompression())
	for range 50 {
		send("a", 0, padding(400<<10))
	}
	f, client := c.inflating()
	_, most := drain(t, f, client, 50)
	assert.Less(t, most, 3<<20)
}

func TestOneBrokersBacklogDoesNotShutOutAnotherBroker(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	send := c.producer(kgo.SnappyCompression())
	_, client := c.inflating()
	for partition, size := range []int{2 << 20, 1000} {
		send("a", int32(partition), padding(size))
		require.Eventually(t, func() bool { return client.BufferedFetchRecords() > int64(partition) }, patience, time.Millisecond)
	}
}

func TestSmallBatchesAfterLargeOnesAreFetchedManyAtATime(t *testing.T) {
	t.Parallel()
	const large, small = 8, 600
	c := newCluster(t)
	send := c.producer(kgo.SnappyCompression())
	for range small {
		send("a", 0, padding(300))
	}
	f := new(inflater)
	options := f.start(1)
	for range large {
		f.pools.PutDecompressBytes(make([]byte, 1<<20))
	}
	polls, _ := drain(t, f, c.client(append(options, kgo.ConsumeTopics("a"))...), small)
	assert.Equal(t, 1, polls)
}

func TestASmallBatchDoesNotHoldALargeOnesRecords(t *testing.T) {
	t.Parallel()
	var pools fetchPools
	for range 8 { // a pool may drop some
		pools.PutRecords(make([]kgo.Record, 4000))
	}
	assert.Less(t, cap(pools.GetRecords(1)), 100)
}
