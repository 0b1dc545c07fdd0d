package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/pace"
	"github.com/holdfast/holdfast/internal/topics"
)

const (
	kafkaTimeout = 5 * time.Second
	topicsEvery  = 2 * time.Second
)

func checkTopicNames(names []string) error {
	for _, name := range names {
		if err := topics.CheckName(name); err != nil {
			return fmt.Errorf("KAFKA_TOPICS: %w", err)
		}
	}
	return nil
}

// partitionLog is what Kafka has of a partition. Its end is the last stable offset.
type partitionLog struct {
	topicID    [16]byte
	start, end int64
}

// recreated compares topic ids, which old brokers don't have.
func recreated(was, is [16]byte) bool { return was != is && was != [16]byte{} && is != [16]byte{} }

func errRecreated(topic string) error { return fmt.Errorf("topic %s was recreated", topic) }

// listLogs returns the partitions that can be read, and what is wrong with the others.
func (s *session) listLogs(ctx context.Context) (logs map[inbox.Partition]partitionLog, problems []error, err error) {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	details, err := s.admin.ListTopicsWithInternal(ctx, s.config.Topics...)
	if err != nil {
		return nil, nil, fmt.Errorf("asking Kafka (KAFKA_BROKERS) for the topics: %w", err)
	}
	var present []string
	for _, name := range s.config.Topics {
		switch topic, listed := details[name]; {
		case !listed, errors.Is(topic.Err, kerr.UnknownTopicOrPartition):
			problems = append(problems, fmt.Errorf("topic %s does not exist; waiting for it", name))
		case topic.Err != nil:
			problems = append(problems, fmt.Errorf("topic %s: %w", name, topic.Err))
		default:
			present = append(present, name)
		}
	}
	logs = map[inbox.Partition]partitionLog{}
	if len(present) == 0 {
		return logs, problems, nil
	}
	starts, startsErr := s.admin.ListStartOffsets(ctx, present...)
	ends, endsErr := s.admin.ListCommittedOffsets(ctx, present...)
	details.EachPartition(func(p kadm.PartitionDetail) {
		start, hasStart := starts.Lookup(p.Topic, p.Partition)
		end, hasEnd := ends.Lookup(p.Topic, p.Partition)
		if !hasStart || !hasEnd || start.Err != nil || end.Err != nil {
			problems = append(problems, fmt.Errorf("partition %d of %s can't be reached: %w",
				p.Partition, p.Topic, cmp.Or(start.Err, end.Err, startsErr, endsErr, error(kerr.LeaderNotAvailable))))
			return
		}
		logs[inbox.Partition{Topic: p.Topic, Number: p.Partition}] = partitionLog{details[p.Topic].ID, start.Offset, end.Offset}
	})
	return logs, problems, nil
}

// watchTopics notices what fetching doesn't: topics and partitions that come and
// go, and why an offset is out of range.
func (s *session) watchTopics(ctx context.Context, client *kgo.Client) {
	for partitions := -1; ; {
		askedAt, goalAt := time.Now(), s.goalTime()
		logs, problems, err := s.listLogs(ctx)
		if err == nil {
			if partitions >= 0 && len(logs) != partitions {
				client.ForceMetadataRefresh()
			}
			partitions = len(logs)
			err = errors.Join(append(problems, s.compareLogs(logs, askedAt, goalAt)...)...)
		}
		s.report(ctx, "topics", err)
		if !pace.Sleep(ctx, topicsEvery/8, nil) || !pace.Sleep(ctx, topicsEvery, s.topicsMoved) {
			return
		}
	}
}

func (s *session) compareLogs(logs map[inbox.Partition]partitionLog, askedAt, goalAt time.Time) (problems []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for partition, a := range s.assigned {
		log, listed := logs[partition]
		if a.problem != nil {
			problems, a.problem = append(problems, a.problem), nil // the next fetch says if it lasts
		}
		switch {
		case !listed:
		case recreated(a.point.TopicID, log.topicID):
			s.end(errRecreated(partition.Topic))
		case a.outOfRange.IsZero() || a.outOfRange.After(askedAt):
			a.point.End = log.end
			if a.goalAt.IsZero() {
				a.goal, a.goalAt = log.end, goalAt
			}
		case a.position() < log.start:
			a.point.End = log.end
			problems = append(problems, fmt.Errorf("%s has stopped: offsets %d to %d expired before they were read; to accept the loss, run: %s",
				a, a.position(), log.start-1, s.seekCommand(partition, "earliest")))
		default:
			// Without an epoch to tell where the logs diverge, only the start is sure to lie before that.
			a.spans, a.point.Offset, a.point.LeaderEpoch = nil, log.start, -1
			s.end(fmt.Errorf("%s was truncated, and is read again from its first record", a))
		}
	}
	return problems
}
