package consumer

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var errInflatedEnough = errors.New("enough has been decompressed for now")

// inflater bounds what a fetch expands to: the client itself bounds only its
// compressed size. The client fetches the batches that are refused here again.
type inflater struct {
	limit      int64
	inner      kgo.Decompressor
	pools      fetchPools
	inflated   atomic.Int64
	refused    atomic.Bool
	answered   atomic.Bool // a fetch has arrived, and no batch was decompressed since
	fetchBytes int32
	taken      int64 // by polls, since the client's buffer was last empty
}

// start sizes fetches by the buffer, so that consumers that share one also share this memory.
func (f *inflater) start(bufferBytes int) []kgo.Opt {
	f.inner, f.limit = kgo.DefaultDecompressor(&f.pools), min(max(int64(bufferBytes)/12, 1<<20), 64<<20)
	f.fetchBytes = int32(f.limit / 4) // JSON compresses to about a quarter
	return []kgo.Opt{
		kgo.FetchMaxBytes(f.fetchBytes), kgo.FetchMaxPartitionBytes(f.fetchBytes),
		kgo.WithDecompressor(f), kgo.WithPools(&f.pools), kgo.WithHooks(f),
	}
}

// OnBrokerRead lets each fetch's first batch through. Otherwise a near broker with a
// backlog could use up the limit before a far one answers, every time.
func (f *inflater) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		f.answered.Store(true)
	}
}

func (f *inflater) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if first := f.answered.Swap(false); !first && f.inflated.Load() >= f.limit {
		f.refused.Store(true)
		return nil, errInflatedEnough
	}
	out, err := f.inner.Decompress(src, codec)
	out = f.pools.fitted(out)
	f.inflated.Add(int64(cap(out)))
	return out, err
}

// polled makes room again as the client's buffer empties, and sizes the next fetch so
// that it comes near the limit, and little of it is refused.
func (f *inflater) polled(client *kgo.Client, fetches kgo.Fetches) {
	fetches.EachRecord(func(r *kgo.Record) { f.taken += int64(len(r.Value)) })
	if client.BufferedFetchBytes() < f.limit/2 {
		f.inflated.Store(0)
	}
	empty := client.BufferedFetchRecords() == 0
	switch {
	case f.refused.Swap(false):
		f.fetchBytes = max(f.fetchBytes/2, 16<<10)
	case empty && f.taken >= int64(f.fetchBytes)/4 && f.taken < f.limit*2/3:
		f.fetchBytes = min(f.fetchBytes+f.fetchBytes/4, int32(f.limit))
	}
	if empty {
		f.taken = 0
	}
	client.UpdateFetchMaxBytes(f.fetchBytes, f.fetchBytes)
}
