package relay

import "github.com/twmb/franz-go/pkg/kgo"

// partitioner picks partitions as Java's client does, and keeps a wave of records to one
// batch in each, which Kafka takes or refuses whole. A second batch could overtake the
// first: the client fails only what it has buffered by then and tells of that later, and a
// broker that has forgotten an idle producer checks no sequence.
//
// So from the first record that would open a second batch, or that follows one which never
// got here, the rest of the wave is postponed. The client makes one call at a time.
type partitioner struct {
	java kgo.TopicPartitioner

	unseen    []*kgo.Record
	used      map[int]bool
	postponed map[*kgo.Record]bool

	last     *kgo.Record
	lastPick int
	mayOpen  bool // last is the wave's first record in its partition
}

func newPartitioner(topic string) *partitioner {
	return &partitioner{java: kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

// begin announces a wave. The client must have finished the one before.
func (p *partitioner) begin(wave []*kgo.Record) {
	*p = partitioner{java: p.java, unseen: wave, used: map[int]bool{}, postponed: map[*kgo.Record]bool{}}
	if sticky, ok := p.java.(kgo.TopicPartitionerOnNewBatch); ok {
		sticky.OnNewBatch() // keyless records move on to another partition
	}
}

// ForTopic implements kgo.Partitioner, for a client that writes to one topic.
func (p *partitioner) ForTopic(string) kgo.TopicPartitioner { return p }

// RequiresConsistency has a pick mean the same partition for records with and without a key.
func (p *partitioner) RequiresConsistency(*kgo.Record) bool { return true }

// Partition is asked again after OnNewBatch. The client fails a record that gets -1.
func (p *partitioner) Partition(r *kgo.Record, partitions int) int {
	switch {
	case p.split(), r == p.last:
	case r != p.unseen[0]:
		p.postponed[r] = true
	default:
		pick := p.java.Partition(r, partitions)
		p.unseen, p.last, p.lastPick, p.mayOpen = p.unseen[1:], r, pick, !p.used[pick]
		p.used[pick] = true
	}
	if p.split() {
		p.postponed[r] = true
		return -1
	}
	return p.lastPick
}

// OnNewBatch is called before the last record would open a batch.
func (p *partitioner) OnNewBatch() {
	if !p.mayOpen {
		p.postponed[p.last] = true
	}
}

func (p *partitioner) split() bool { return len(p.postponed) > 0 }
