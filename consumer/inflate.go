package consumer

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const maxInflatedBytes = 16 << 20

var errInflatedEnough = errors.New("enough has been decompressed for now")

// inflater bounds what a fetch expands to: the client itself bounds only its
// compressed size. The client fetches the batches that are refused here again.
type inflater struct {
	inner      kgo.Decompressor
	pools      fetchPools
	inflated   atomic.Int64
	refused    atomic.Bool
	fetchBytes int32
}

func (f *inflater) start() { f.inner, f.fetchBytes = kgo.DefaultDecompressor(&f.pools), maxFetchBytes }

func (f *inflater) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if f.inflated.Load() >= maxInflatedBytes {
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
	if client.BufferedFetchBytes() >= maxInflatedBytes/2 {
		return
	}
	switch inflated := f.inflated.Swap(0); {
	case f.refused.Swap(false):
		f.fetchBytes = max(f.fetchBytes/2, 16<<10)
	case inflated > 0 && inflated < maxInflatedBytes/4:
		f.fetchBytes = min(f.fetchBytes+f.fetchBytes/4, maxFetchBytes)
	}
	client.UpdateFetchMaxBytes(f.fetchBytes, f.fetchBytes)
}
