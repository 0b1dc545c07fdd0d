package consumer

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/pace"
)

// assignment is one spell of reading a partition. The session's mutex guards it.
type assignment struct {
	point inbox.Point
	// spans are the records that were read beyond the point, oldest first.
	spans []*span
	// goal is an end that the partition had at goalAt, and that the point has yet to reach.
	goal       int64
	goalAt     time.Time
	committed  int64
	outOfRange time.Time // when a fetch said so
	problem    error
	revoked    atomic.Bool
}

func (a *assignment) String() string {
	return fmt.Sprintf("partition %d of %s", a.point.Number, a.point.Topic)
}

// span is a run of fetched records.
type span struct {
	of    *assignment
	next  int64
	epoch int32
	// open counts its records that no transaction has committed yet.
	open atomic.Int32
}

func (a *assignment) extend(next int64, epoch int32, records int) *span {
	s := &span{of: a, next: next, epoch: epoch}
	s.open.Store(int32(records))
	a.spans = append(a.spans, s)
	return s
}

// position is the offset that is fetched next.
func (a *assignment) position() int64 {
	if len(a.spans) > 0 {
		return a.spans[len(a.spans)-1].next
	}
	return a.point.Offset
}

// advance moves the point past the finished spans. After a truncation it falls.
func (a *assignment) advance() {
	for len(a.spans) > 0 && a.spans[0].open.Load() == 0 {
		a.point.Offset, a.point.LeaderEpoch = a.spans[0].next, a.spans[0].epoch
		a.spans = a.spans[1:]
	}
	if !a.goalAt.IsZero() && a.point.Offset >= a.goal {
		a.point.CaughtUpAt, a.goalAt = a.goalAt, time.Time{}
	}
}

const (
	saveAtMostEvery  = 200 * time.Millisecond
	saveAtLeastEvery = 2 * time.Second
)

func (s *session) keepSaving(ctx context.Context, client *kgo.Client) {
	for pace.Sleep(ctx, saveAtMostEvery, nil) && pace.Sleep(ctx, saveAtLeastEvery, s.progressed) {
		s.report(ctx, "offsets", s.save(ctx, client))
	}
}

// save stores the resume points, and then commits them to Kafka for lag tools to see.
func (s *session) save(ctx context.Context, client *kgo.Client) error {
	if err := s.saving.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.saving.Release(1)
	var all []*assignment
	var points []inbox.Point
	s.mu.Lock()
	for _, a := range s.assigned {
		a.advance()
		all, points = append(all, a), append(points, a.point)
	}
	s.mu.Unlock()

	err := s.inbox.Save(ctx, points)
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for i, p := range points {
		if all[i].revoked.Load() {
			return nil // its new reader may have claimed it; the next save will tell if all is well
		}
		if p.Offset != all[i].committed {
			if offsets[p.Topic] == nil {
				offsets[p.Topic] = map[int32]kgo.EpochOffset{}
			}
			offsets[p.Topic][p.Number] = kgo.EpochOffset{Epoch: p.LeaderEpoch, Offset: p.Offset}
		}
	}
	if err != nil || len(offsets) == 0 {
		return err
	}
	switch err := commit(ctx, client, offsets); {
	case errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.UnknownMemberID):
		s.progressed.Raise()
		return nil
	case err != nil:
		return fmt.Errorf("committing offsets: %w", err)
	}
	for i, p := range points {
		all[i].committed = p.Offset
	}
	return nil
}

const markPrefix = "holdfast:"

// mark is the metadata of our commits. It repeats the offset, so that a tool that
// moves the offset and keeps the metadata is noticed too.
func mark(offset int64) string { return markPrefix + strconv.FormatInt(offset, 10) }

func commit(ctx context.Context, client *kgo.Client, offsets map[string]map[int32]kgo.EpochOffset) (err error) {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].Metadata = new(mark(topic.Partitions[i].Offset))
			}
		}
		return nil
	})
	client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failed error) {
		if err = failed; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err == nil {
					err = kerr.ErrorForCode(p.ErrorCode)
				}
			}
		}
	})
	return err
}

func (s *session) revoke(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
	if len(revoked) > 0 && !s.closing.Load() {
		ctx, cancel := context.WithTimeout(ctx, saveWithin)
		defer cancel()
		_ = s.save(ctx, client) // it only spares the next reader some duplicates
	}
	s.release(client, revoked)
}

// release forgets partitions that are no longer ours.
func (s *session) release(client *kgo.Client, partitions map[string][]int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic, numbers := range partitions {
		for _, number := range numbers {
			partition := inbox.Partition{Topic: topic, Number: number}
			if a := s.assigned[partition]; a != nil {
				a.revoked.Store(true)
				delete(s.assigned, partition)
			}
		}
	}
	client.ResumeFetchPartitions(partitions) // a pause would outlast the assignment
	s.topicsMoved.Raise()
}
