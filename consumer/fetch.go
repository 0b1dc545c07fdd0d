package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/inbox"
)

const pollRecords = 2048

// delivery is a span with its records.
type delivery struct {
	*span
	records []*kgo.Record
	end     int64 // of its partition
}

// behind reports whether the partition has well over as many records again, or a full poll's worth.
func (d delivery) behind() bool { return d.end-d.next >= min(pollRecords, 64+int64(len(d.records))) }

// appendEvents appends the records that are not transaction markers, and counts the markers as done.
func (d delivery) appendEvents(records []event.Record) []event.Record {
	var headers []event.Header
	for _, r := range d.records {
		if r.Attrs.IsControl() {
			d.open.Add(-1)
			continue
		}
		first := len(headers)
		for _, header := range r.Headers {
			headers = append(headers, event.Header(header))
		}
		records = append(records, event.Record{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value, Headers: headers[first:],
		})
	}
	return records
}

// fetch feeds the lanes until the session ends. When the buffer is full it stops
// polling, which the group doesn't mind: heartbeats and rebalances go on.
func (s *session) fetch(ctx context.Context, client *kgo.Client) {
	var records []event.Record
	for ctx.Err() == nil {
		fetches := client.PollRecords(ctx, pollRecords)
		deliveries := s.register(ctx, client, fetches)
		client.AllowRebalance() // only now, so that no record is credited to a later assignment
		s.inflate.polled(client, fetches)
		s.backlogged.Store(client.BufferedFetchRecords() >= pollRecords || slices.ContainsFunc(deliveries, delivery.behind))
		for _, d := range deliveries {
			records = d.appendEvents(records[:0])
			s.deliver(ctx, d.span, records)
			clear(records)
			for _, r := range d.records {
				r.Recycle()
			}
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
					deliveries = append(deliveries, delivery{a.extend(last.Offset+1, last.LeaderEpoch, len(p.Records)), p.Records, p.LastStableOffset})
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
