package consumer

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// fetchPools lets the client reuse the memory of fetches whose records have been copied.
type fetchPools struct{ inflated, records sync.Pool }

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
	if cap(spare) <= 2<<20 { // a rare huge one would stay for good
		p.inflated.Put(&spare)
	}
}

func (p *fetchPools) GetRecords(int) []kgo.Record   { return take[kgo.Record](&p.records) }
func (p *fetchPools) PutRecords(spare []kgo.Record) { p.records.Put(&spare) }
