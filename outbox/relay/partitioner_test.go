package relay

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The client fails a record unasked while the topic's metadata has an error.
func TestRecordsBehindOneThatWasNeverPartitionedArePostponed(t *testing.T) {
	wave := []*kgo.Record{{Key: []byte("k")}, {Key: []byte("k")}, {Key: []byte("k")}}
	p := newPartitioner("t")
	p.begin(wave)
	assert.Equal(t, []int{-1, -1}, []int{p.Partition(wave[1], 1), p.Partition(wave[2], 1)})
	assert.Equal(t, map[*kgo.Record]bool{wave[1]: true, wave[2]: true}, p.postponed)

	p.begin(wave)
	assert.Equal(t, 0, p.Partition(wave[0], 1))
}

func TestKeylessRecordsChangePartitionOnlyBetweenWaves(t *testing.T) {
	p := newPartitioner("t")
	var picks []int
	for range 2 {
		wave := []*kgo.Record{{}, {}}
		p.begin(wave)
		first := p.Partition(wave[0], 2)
		p.OnNewBatch()
		assert.Equal(t, []int{first, first}, []int{p.Partition(wave[0], 2), p.Partition(wave[1], 2)})
		picks = append(picks, first)
	}
	assert.ElementsMatch(t, []int{0, 1}, picks)
}
