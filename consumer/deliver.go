package consumer

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/pace"
)

// deliver decodes a span's records and hands them to their lanes, as the buffer has room.
func (s *session) deliver(ctx context.Context, of *span, records []event.Record) {
	receivedAt := time.Now().Truncate(time.Microsecond) // as it reads after being stored
	for len(records) > 0 {
		count, size := 0, 0
		for ; count < len(records) && size <= s.config.BufferBytes/16; count++ {
			size += len(records[count].Value)
		}
		items := s.decodeAll(ctx, records[:count], size, receivedAt)
		if ctx.Err() != nil || !s.hand(ctx, of, items) {
			return
		}
		records = records[count:]
	}
	if of.open.Load() == 0 {
		s.progressed.Raise()
	}
}

// decodeAll shares the work among as many goroutines as there are lanes, if it is worth that.
func (s *session) decodeAll(ctx context.Context, records []event.Record, size int, receivedAt time.Time) []*inbox.Item {
	const leastShare = 64 << 10
	items := make([]*inbox.Item, len(records))
	shares := min(size/leastShare+1, len(s.lanes), len(records))
	decodeShare := func(share int) {
		from, to := share*len(records)/shares, (share+1)*len(records)/shares
		s.decode(ctx, share, items[from:to], records[from:to], receivedAt)
	}
	var others sync.WaitGroup
	for share := 1; share < shares; share++ {
		others.Go(func() { decodeShare(share) })
	}
	decodeShare(0)
	others.Wait()
	return items
}

// decode waits out a decoder's trouble. A tombstone gives no item, and nor does a shutdown.
func (s *session) decode(ctx context.Context, share int, into []*inbox.Item, records []event.Record, receivedAt time.Time) {
	done, err := s.inbox.DecodeAll(ctx, into, records, receivedAt, len(s.lanes))
	for backoff := (pace.Backoff{}); err != nil; {
		part := fmt.Sprint("decoder ", share)
		if s.report(ctx, part, err); !backoff.Wait(ctx) {
			return
		}
		into, records = into[done:], records[done:]
		if done, err = s.inbox.DecodeAll(ctx, into, records, receivedAt, len(s.lanes)); done > 0 {
			s.report(ctx, part, nil)
			backoff.Reset()
		}
	}
}

// hand gives items to their lanes, once the buffer has room for them.
func (s *session) hand(ctx context.Context, of *span, items []*inbox.Item) bool {
	parts, size := make([][]*inbox.Item, len(s.lanes)), 0
	for _, item := range items {
		if item == nil {
			of.open.Add(-1)
			continue
		}
		i := s.laneOf(item)
		parts[i], size = append(parts[i], item), size+item.Size()
	}
	room := int64(min(size, s.config.BufferBytes))
	if !s.reserve(ctx, room) {
		return false
	}
	t := &ticket{span: of}
	t.room.Store(room)
	for i, part := range parts {
		s.lanes[i].push(part, t)
	}
	return true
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
