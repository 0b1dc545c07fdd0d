package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/pace"
)

const (
	maxFetchBytes = 4 << 20
	pollRecords   = 2048
)

// delivery is a span with its records.
type delivery struct {
	*span
	records []*kgo.Record
}

// fetch feeds the lanes until the session ends. When the buffer is full it stops
// polling, which the group doesn't mind: heartbeats and rebalances go on.
func (s *session) fetch(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		fetches := client.PollRecords(ctx, pollRecords)
		deliveries := s.register(ctx, client, fetches)
		client.AllowRebalance() // only now, so that no record is credited to a later assignment
		s.inflate.polled(client)
		for _, d := range deliveries {
			s.deliver(ctx, d)
		}
	}
}

// register notes how far the fetches reach, and deals with their errors.
func (s *session) register(ctx context.Context, client *kgo.Client, fetches kgo.Fetches) (deliveries []delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, p := range topic.Partitions {
				a := s.assigned[inbox.Partition{Topic: topic.Topic, Number: p.Partition}]
				if a != nil && recreated(a.point.TopicID, topic.TopicID) {
					s.end(errRecreated(topic.Topic))
					return nil
				}
				if a != nil && len(p.Records) > 0 {
					last := p.Records[len(p.Records)-1]
					a.point.End, a.problem = max(a.point.End, p.LastStableOffset), nil
					deliveries = append(deliveries, delivery{a.extend(last.Offset+1, last.LeaderEpoch, len(p.Records)), p.Records})
				}
				if p.Err != nil && ctx.Err() == nil {
					s.fetchFailed(client, a, p.Err)
				}
			}
		}
	}
	return deliveries
}

func (s *session) fetchFailed(client *kgo.Client, a *assignment, err error) {
	loss, truncated := errors.AsType[*kgo.ErrDataLoss](err)
	_, ofGroup := errors.AsType[*kgo.ErrGroupSession](err)
	switch {
	case errors.Is(err, errInflatedEnough):
	case ofGroup:
		s.health.set("group", err)
	case a == nil:
		s.topicsMoved.Raise()
	case truncated:
		s.log.Warn("the log was truncated; reading from where the logs diverge",
			"topic", loss.Topic, "partition", loss.Partition, "was_at", loss.ConsumedTo, "offset", loss.ResetTo)
		a.extend(loss.ResetTo, loss.ResetToEpoch, 0)
	case errors.Is(err, kerr.OffsetOutOfRange):
		if a.outOfRange.IsZero() {
			a.outOfRange = time.Now()
		}
		client.PauseFetchPartitions(map[string][]int32{a.point.Topic: {a.point.Number}})
		s.topicsMoved.Raise()
	default:
		a.problem = fmt.Errorf("reading %s: %w", a, err)
		s.topicsMoved.Raise()
	}
}

// deliver decodes records and hands them to their lanes.
func (s *session) deliver(ctx context.Context, d delivery) {
	receivedAt := time.Now().Truncate(time.Microsecond) // as it reads after being stored
	parts, size, passed := make([][]*inbox.Item, len(s.lanes)), 0, 0
	hand := func() bool {
		room := min(size, s.config.BufferBytes)
		if s.buffer.Acquire(ctx, int64(room)) != nil {
			return false
		}
		t := &ticket{span: d.span}
		t.room.Store(int64(room))
		for i, items := range parts {
			s.lanes[i].push(items, t)
			parts[i] = items[:0]
		}
		size = 0
		return true
	}
	for _, r := range d.records {
		item, ok := s.decode(ctx, r, receivedAt)
		if !ok {
			return
		}
		if item == nil {
			passed++
			continue
		}
		i := s.laneOf(item)
		parts[i] = append(parts[i], item)
		if size += item.Size(); size >= s.config.BufferBytes/16 && !hand() {
			return
		}
	}
	if hand() && passed > 0 {
		d.open.Add(int32(-passed))
		s.progressed.Raise()
	}
}

// decode waits out a decoder's trouble. A marker or a tombstone gives no item.
func (s *session) decode(ctx context.Context, r *kgo.Record, receivedAt time.Time) (item *inbox.Item, ok bool) {
	if r.Attrs.IsControl() {
		return nil, true
	}
	record := event.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value, Timestamp: r.Timestamp}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, event.Header(header))
	}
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

const maxInflatedBytes = 16 << 20

var errInflatedEnough = errors.New("enough has been decompressed for now")

// inflater bounds what a fetch expands to: the client itself bounds only its
// compressed size. The client fetches the batches that are refused here again.
type inflater struct {
	inner      kgo.Decompressor
	inflated   atomic.Int64
	refused    atomic.Bool
	fetchBytes int32
}

func (f *inflater) start() { f.inner, f.fetchBytes = kgo.DefaultDecompressor(), maxFetchBytes }

func (f *inflater) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if f.inflated.Load() >= maxInflatedBytes {
		f.refused.Store(true)
		return nil, errInflatedEnough
	}
	out, err := f.inner.Decompress(src, codec)
	f.inflated.Add(int64(len(out)))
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
