package inbox

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/ident"
)

// The caps on a batch. The caller's backlog bounds it too.
const (
	firstBatch = 2048
	maxBatch   = 32768
	// A row's versions can't be pruned until the commit, so each further update of
	// it in one transaction is slower. Folds store a row once.
	maxSQLBatch = 4096
	// A stream takes more memory than an event, and gains nothing from a larger batch.
	maxBatchStreams = 16384
	maxBatchBytes   = 32 << 20
	maxBatchTime    = time.Second
)

// wakeWeight is how many events a due stream counts for, in sizing a batch.
const wakeWeight = 16

func weigh(items []*Item) (weight int) {
	for _, it := range items {
		weight += it.weight()
	}
	return weight
}

func (it *Item) weight() int {
	if it.wakes() {
		return wakeWeight
	}
	return 1
}

// newBatch takes as many items as the caps allow.
func (l *Lane) newBatch(items []*Item) *batch {
	b := &batch{
		in: l.in, lane: l.counter.id, tag: l.tag, commits: l.counter.commits.Load(),
		limit: l.limit, wary: l.wary > 0, numbered: l.in.consumer.Rules.Numbered(),
	}
	b.spare, l.spare = l.spare, spare{}
	l.in.suspects.mu.RLock()
	defer l.in.suspects.mu.RUnlock()
	b.marks = make([]byte, 0, markSize*min(len(items), b.limit))
	weight, size := 0, 0
	for i, it := range items {
		c := l.in.suspects.caution(it)
		weight, size = weight+it.weight(), size+it.Size()
		if i > 0 && (weight > b.limit || size > maxBatchBytes || c.limit > 0 && weight > c.limit) {
			break
		}
		if c.limit > 0 {
			b.limit, b.caution = min(b.limit, c.limit), c
		}
		b.marks, b.weight = binary.BigEndian.AppendUint32(b.marks, it.mark()), weight
	}
	b.items = slices.Clone(items[:len(b.marks)/markSize]) // an abandoned batch outlives the caller's slice
	b.enter()
	return b
}

// full reports whether the transaction should run no more handlers.
func (b *batch) full() bool {
	const maxSavepoints = 48 // past 64, subtransactions slow the whole server
	runs := int(b.runs.Load())
	return runs >= b.limit || runs > 0 && b.overtime.Load() || b.session.Savepoints() >= maxSavepoints
}

func (l *Lane) adapt(b *batch, result Result, took time.Duration) {
	l.counter.commits.Store(b.commits)
	l.wary = max(l.wary-1, 0)
	if len(b.items) > smallBatch { // an idle lane lets go of it
		l.spare = b.emptied()
	}
	switch {
	case l.afterFailure > 0:
		l.limit, l.afterFailure = l.afterFailure, 0
	case b.overtime.Load():
		l.limit = max(int(b.runs.Load()), 1)
	case took > 3*maxBatchTime:
		l.shrink(b, 2)
	case b.limit == l.limit && result.Done == len(b.items) && 2*max(b.weight, int(b.runs.Load())) > l.limit:
		l.limit = min(2*l.limit, maxBatch)
	}
	if b.sqlRuns > smallBatch {
		l.limit = min(l.limit, maxSQLBatch)
	}
}

func (l *Lane) shrink(b *batch, by int) {
	l.limit = max(min(l.limit, max(len(b.items), int(b.runs.Load())))/by, 1)
}

// spare is the memory of a batch that the next one can use again.
type spare struct {
	// entries has one entry for each item, and then one for each stored event that was loaded.
	entries []entry
	known   map[ident.ID]known // inbox rows, as the batch will leave them
	opened  []stream
	streams map[ident.ID]*stream
	// folded lists the keys of fold handlers, mostly once each.
	folded []folding
}

// withRoom returns an empty slice that has room for size elements, and little more.
func withRoom[T any](spare []T, size int) []T {
	if cap(spare) >= size {
		return spare[:0]
	}
	return make([]T, 0, size+size/16)
}

// emptied keeps the room, and lets go of the items.
func (s spare) emptied() spare {
	clear(s.entries)
	clear(s.opened)
	clear(s.streams)
	clear(s.folded)
	s.folded = s.folded[:0]
	return s
}
