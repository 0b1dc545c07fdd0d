// Package ident derives the 16-byte ids under which rows are stored. Indexing
// digests keeps the indexes narrow, whatever the length of users' names.
//
// These derivations are a stored format: changing one makes every known event new.
package ident

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"math/bits"

	"github.com/holdfast/holdfast/event"
)

// ID is the first half of a SHA-256 digest, stored as a uuid.
type ID [16]byte

// Compare orders ids as PostgreSQL orders uuids.
func Compare(a, b ID) int {
	if x, y := binary.BigEndian.Uint64(a[:]), binary.BigEndian.Uint64(b[:]); x != y {
		return cmp.Compare(x, y)
	}
	return cmp.Compare(binary.BigEndian.Uint64(a[8:]), binary.BigEndian.Uint64(b[8:]))
}

// Sorted returns items in the order of their ids. Digests are spread evenly, so dealing
// them out by their first bits leaves almost nothing to compare.
func Sorted[T any](items []T, id func(*T) *ID) []T {
	shift := 32 - bits.Len(uint(len(items)))
	bucket := func(i int) uint64 { return uint64(binary.BigEndian.Uint32(id(&items[i])[:])) >> shift }
	starts := make([]int32, 1<<(32-shift)+1)
	for i := range items {
		starts[bucket(i)+1]++
	}
	for b := range starts[1:] {
		starts[b+1] += starts[b]
	}
	sorted := make([]T, len(items))
	for i := range items {
		at := &starts[bucket(i)]
		sorted[*at] = items[i]
		*at++
	}
	for i := range sorted {
		for j := i; j > 0 && Compare(*id(&sorted[j-1]), *id(&sorted[j])) > 0; j-- {
			sorted[j-1], sorted[j] = sorted[j], sorted[j-1]
		}
	}
	return sorted
}

// Itself is the id of an id, for Sorted.
func Itself(id *ID) *ID { return id }

// Random returns an id that stands for nothing.
func Random() (id ID) {
	_, _ = rand.Read(id[:]) // never fails
	return id
}

// Event is the inbox id of an event id.
func Event(consumer int32, eventID string) ID { return derive('e', consumer, eventID) }

// Variant is the inbox id of one content under an event id that another content
// has, or had.
func Variant(of ID, content event.Fingerprint) ID {
	return derive('v', 0, string(of[:]), string(content[:]))
}

// Record is the inbox id of a record that has no usable event. The value and the
// time tell apart records that a recreated topic put at the same offset.
func Record(consumer int32, r *event.Record) ID {
	place := binary.BigEndian.AppendUint32(nil, uint32(r.Partition))
	place = binary.BigEndian.AppendUint64(place, uint64(r.Offset))
	place = binary.BigEndian.AppendUint64(place, uint64(r.Timestamp.UnixMilli()))
	value := sha256.Sum256(r.Value)
	return derive('r', consumer, r.Topic, string(place), string(value[:]))
}

// Stream is the id of a stream.
func Stream(consumer int32, key, producer string) ID { return derive('s', consumer, key, producer) }

// Line is the id of a producer's waiting events in a stream.
func Line(stream ID, producer string) ID { return derive('l', 0, string(stream[:]), producer) }

// Token is the id of an idempotency key within an event key.
func Token(consumer int32, key, token string) ID { return derive('t', consumer, key, token) }

// OutboxLine is the id of a key's messages to a topic.
func OutboxLine(topic, key string) ID { return derive('k', 0, topic, key) }

// Output is the id of a message that a handler writes. It takes the consumer's name,
// which a rebuilt database keeps.
func Output(consumer, eventID string, index int) ID {
	return derive('o', int32(index), consumer, eventID)
}

func derive(kind byte, consumer int32, parts ...string) ID {
	var room [160]byte
	text := binary.BigEndian.AppendUint32(append(room[:0], kind), uint32(consumer))
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return ID(sum[:16])
}
