package consumer

import (
	"context"
	"iter"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/pace"
)

// deliver decodes a span's records and hands them to their lanes, as the buffer has room.
func (s *session) deliver(ctx context.Context, of *span, records iter.Seq[event.Record]) {
	receivedAt := time.Now().Truncate(time.Microsecond) // as it reads after being stored
	parts, size := make([][]*inbox.Item, len(s.lanes)), 0
	hand := func() bool {
		room := min(size, s.config.BufferBytes)
		if !s.reserve(ctx, int64(room)) {
			return false
		}
		t := &ticket{span: of}
		t.room.Store(int64(room))
		for i, items := range parts {
			s.lanes[i].push(items, t)
			parts[i] = items[:0]
		}
		size = 0
		return true
	}
	for record := range records {
		item, ok := s.decode(ctx, record, receivedAt)
		if !ok {
			return
		}
		if item == nil {
			of.open.Add(-1)
			continue
		}
		i := s.laneOf(item)
		parts[i] = append(parts[i], item)
		if size += item.Size(); size >= s.config.BufferBytes/16 && !hand() {
			return
		}
	}
	if hand() && of.open.Load() == 0 {
		s.progressed.Raise()
	}
}

// reserve waits for room in the buffer.
func (s *session) reserve(ctx context.Context, room int64) bool {
	if s.buffer.TryAcquire(room) {
		return true
	}
	s.full.Store(true)
	defer s.full.Store(false)
	return s.buffer.Acquire(ctx, room) == nil
}

// decode waits out a decoder's trouble. A tombstone gives no item.
func (s *session) decode(ctx context.Context, record event.Record, receivedAt time.Time) (item *inbox.Item, ok bool) {
	item, err := s.inbox.Decode(ctx, record, receivedAt)
	for backoff := (pace.Backoff{}); err != nil; {
		if s.report(ctx, "decoder", err); !backoff.Wait(ctx) {
			return nil, false
		}
		if item, err = s.inbox.Decode(ctx, record, receivedAt); err == nil {
			s.report(ctx, "decoder", nil)
		}
	}
	return item, true
}
