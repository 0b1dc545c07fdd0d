package consumer

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/pace"
)

// lane is the queue of one inbox lane. A key's records always take the same lane,
// in the order in which they were read.
type lane struct {
	name   string
	worker *inbox.Lane
	filled pace.Signal

	mu    sync.Mutex
	queue queue
}

// queue has a ticket for each item; that of due work is nil.
type queue struct {
	items   []*inbox.Item
	tickets []*ticket
}

// ticket ties items to their span, and to the room that they hold in the buffer.
type ticket struct {
	span *span
	room atomic.Int64
}

func (s *session) laneOf(item *inbox.Item) int { return int(item.Route() % uint32(len(s.lanes))) }

func (l *lane) push(items []*inbox.Item, t *ticket) {
	if len(items) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue.items = append(l.queue.items, items...)
	for range items {
		l.queue.tickets = append(l.queue.tickets, t)
	}
	l.filled.Raise()
}

// gather moves what has been pushed to the end of the backlog.
func (l *lane) gather(backlog *queue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	backlog.items = append(backlog.items, l.queue.items...)
	backlog.tickets = append(backlog.tickets, l.queue.tickets...)
	clear(l.queue.items)
	l.queue = queue{l.queue.items[:0], l.queue.tickets[:0]}
}

// work runs a lane until ctx ends. A batch is whatever has gathered while the last
// one ran. The one in flight may go on until working ends.
func (s *session) work(ctx, working context.Context, l *lane) {
	var backlog queue
	var backoff pace.Backoff
	for ctx.Err() == nil {
		if len(backlog.items) == 0 { // else the last batch was as large as one can be
			s.linger(ctx)
		}
		l.gather(&backlog)
		s.dropRevoked(&backlog)
		if len(backlog.items) == 0 {
			s.health.set(l.name, nil)
			select {
			case <-l.filled:
			case <-ctx.Done():
			}
			continue
		}
		result, err := l.worker.Process(working, backlog.items)
		if !s.report(ctx, l.name, err) {
			backoff.Wait(ctx)
			continue
		}
		backoff.Reset()
		s.finish(&backlog, result.Done)
		s.enqueue(result.Again)
		if result.NextDue > 0 {
			s.due.Raise()
		}
	}
}

// linger lets a batch grow while a backlog is pouring in, since each of its keys costs
// several events' worth. Without a backlog it returns at once.
func (s *session) linger(ctx context.Context) {
	const step, steps = 2 * time.Millisecond, 15
	for i := 0; i < steps && s.backlogged.Load(); i++ {
		if pace.Sleep(ctx, step, nil); s.full.Load() {
			return
		}
	}
}

// finish takes items that are committed off the backlog.
func (s *session) finish(backlog *queue, count int) {
	for i := 0; i < count; {
		t, first, size := backlog.tickets[i], i, 0
		for ; i < count && backlog.tickets[i] == t; i++ {
			size += backlog.items[i].Size()
		}
		if t == nil {
			s.dequeued(backlog.items[first:i])
			continue
		}
		s.free(t, size)
		t.span.open.Add(int32(first - i))
	}
	clear(backlog.items[:count])
	*backlog = queue{backlog.items[count:], backlog.tickets[count:]}
	s.progressed.Raise()
}

// free gives back buffer room. A record larger than the buffer holds only all of it.
func (s *session) free(t *ticket, size int) {
	left := t.room.Add(int64(-size))
	s.buffer.Release(max(int64(size)+min(left, 0), 0))
}

func (t *ticket) revoked() bool { return t != nil && t.span.of.revoked.Load() }

// dropRevoked leaves the records of partitions that have moved to their new reader.
// Once one is dropped, so are all later ones of its assignment, which keeps their order.
func (s *session) dropRevoked(backlog *queue) {
	kept := slices.IndexFunc(backlog.tickets, (*ticket).revoked)
	if kept < 0 {
		return
	}
	for i := kept; i < len(backlog.tickets); i++ {
		if t := backlog.tickets[i]; t.revoked() {
			s.free(t, backlog.items[i].Size())
		} else {
			backlog.items[kept], backlog.tickets[kept] = backlog.items[i], t
			kept++
		}
	}
	clear(backlog.items[kept:])
	*backlog = queue{backlog.items[:kept], backlog.tickets[:kept]}
}
