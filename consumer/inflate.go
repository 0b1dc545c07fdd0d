package consumer

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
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
	fetchBytes int32
}

// start sizes fetches by the buffer, so that consumers that share one also share this memory.
func (f *inflater) start(bufferBytes int) {
	f.inner, f.limit = kgo.DefaultDecompressor(&f.pools), min(max(int64(bufferBytes)*4/9, 1<<20), 64<<20)
	f.fetchBytes = f.maxFetchBytes()
}

// maxFetchBytes expects JSON to compress to a quarter.
func (f *inflater) maxFetchBytes() int32 { return int32(f.limit / 4) }

func (f *inflater) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if f.inflated.Load() >= f.limit {
		f.refused.Store(true)
		return nil, errInflatedEnough
	}
	out, err := f.inner.Decompress(src, codec)
	f.inflated.Add(int64(cap(out)))
	return out, err
}

// polled makes room again once the client's buffer is empty, and sizes the next
// fetch so that little of it is refused.
func (f *inflater) polled(client *kgo.Client) {
	if client.BufferedFetchBytes() >= f.limit/2 {
		return
	}
	switch inflated := f.inflated.Swap(0); {
	case f.refused.Swap(false):
		f.fetchBytes = max(f.fetchBytes/2, 16<<10)
	case inflated > 0 && inflated < f.limit/4:
		f.fetchBytes = min(f.fetchBytes+f.fetchBytes/4, f.maxFetchBytes())
	}
	client.UpdateFetchMaxBytes(f.fetchBytes, f.fetchBytes)
}
