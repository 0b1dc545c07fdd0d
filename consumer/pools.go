package consumer

import (
	"bytes"
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// fetchPools lets the client reuse the memory of fetches whose records have been copied.
// A fetch may have thousands of small batches, so none may keep the room of a large one.
type fetchPools struct {
	inflated sync.Pool
	records  [bits.UintSize]sync.Pool // by the bits of their capacity
}

func take[T any](pool *sync.Pool) []T {
	if spare, ok := pool.Get().(*[]T); ok {
		return *spare
	}
	return nil
}

func (p *fetchPools) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return take[byte](&p.inflated)
}

func (p *fetchPools) PutDecompressBytes(spare []byte) {
	// A tiny one would only be outgrown, and a rare huge one would stay for good.
	if cap(spare) >= 4<<10 && cap(spare) <= 2<<20 {
		p.inflated.Put(&spare)
	}
}

// fitted moves a batch out of a buffer that has turned out far too large for it.
func (p *fetchPools) fitted(batch []byte) []byte {
	if cap(batch) <= 4*len(batch) {
		return batch
	}
	defer p.PutDecompressBytes(batch)
	return bytes.Clone(batch)
}

func (p *fetchPools) GetRecords(count int) []kgo.Record {
	return take[kgo.Record](&p.records[bits.Len(uint(count))])
}

func (p *fetchPools) PutRecords(spare []kgo.Record) {
	p.records[bits.Len(uint(cap(spare)))].Put(&spare)
}
