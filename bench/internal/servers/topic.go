package servers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/bench/internal/workload"
)

// Partitions is the number of partitions of every topic.
const Partitions = 8

// Fill returns a topic that holds the workload's records. Its name follows from the content, so a
// topic that is already complete is used again. It is as long as stock.events, since the inbox stores it.
func (s *Servers) Fill(ctx context.Context, w workload.Workload, records int) (string, error) {
	topic := fmt.Sprintf("stock-%.3x", sha256.Sum256(fmt.Append(nil, w)))
	if ends, err := s.Kafka.Admin.ListEndOffsets(ctx, topic); err == nil && ends.Error() == nil {
		if total(ends.Offsets()) == records {
			return topic, nil
		}
		if err := s.Kafka.DeleteTopic(ctx, topic); err != nil {
			return "", err
		}
	}
	if err := s.Kafka.CreateTopic(ctx, topic, Partitions, nil); err != nil {
		return "", err
	}
	err := s.Kafka.ProduceAll(ctx, w.Records(topic), kgo.MaxBufferedRecords(100_000), kgo.MaxBufferedBytes(64<<20))
	syscall.Sync() // or the first contender's commits would wait behind the topic's pages
	return topic, err
}

// Committed counts the records that a group has committed. It takes one request.
func (s *Servers) Committed(ctx context.Context, group string) (int, error) {
	commits, err := s.Kafka.Admin.FetchOffsets(ctx, group)
	return total(commits.Offsets()), errors.Join(err, commits.Error())
}

func total(offsets kadm.Offsets) (sum int) {
	offsets.Each(func(o kadm.Offset) { sum += int(max(o.At, 0)) })
	return sum
}
