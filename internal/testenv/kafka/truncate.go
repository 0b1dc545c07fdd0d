package kafka

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Mark is the length of each log file of some topics, at one moment.
type Mark map[string]int64

// Mark notes where topics end now. Their partitions must have records, and no producer at work.
func (b *Broker) Mark(topics ...string) (Mark, error) {
	extensions := []string{".log", ".dat", ".idx"} // Apache Kafka's segments, and kfake's
	mark := Mark{}
	return mark, filepath.WalkDir(b.dir.Path, func(path string, entry fs.DirEntry, err error) error {
		inTopic := func(topic string) bool { return strings.HasPrefix(filepath.Base(filepath.Dir(path)), topic+"-") }
		if err != nil || !slices.Contains(extensions, filepath.Ext(path)) || !slices.ContainsFunc(topics, inTopic) {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			mark[path] = info.Size()
		}
		return err
	})
}

// Truncate restarts the broker without the records that came after the mark, under a new leader
// epoch. That is what a consumer sees after a power cut, or an unclean election.
func (b *Broker) Truncate(ctx context.Context, mark Mark) error {
	b.Kill()
	for path, size := range mark {
		if err := os.Truncate(path, size); err != nil {
			return err
		}
	}
	if err := b.start(ctx); err != nil {
		return err
	}
	if b.Kind != Fake {
		return nil // Apache Kafka elects by itself
	}
	return b.electFake(ctx)
}

// electFake starts a new leader epoch. Apache Kafka knows at once where the old one ended.
// kfake knows only after the next write, and a reader that asked sooner would miss the truncation.
func (b *Broker) electFake(ctx context.Context) error {
	cluster := b.Fake()
	topics, err := b.Admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	type epoch struct {
		topic             string
		partition, number int32
	}
	ends := map[epoch]int64{}
	for topic := range topics {
		for _, p := range cluster.PartitionInfos(topic) {
			ends[epoch{topic, p.Partition, p.Epoch}] = p.HighWatermark
		}
	}
	cluster.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		for _, topic := range request.(*kmsg.OffsetForLeaderEpochRequest).Topics {
			answer := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
			for _, p := range topic.Partitions {
				end, old := ends[epoch{topic.Topic, p.Partition, p.LeaderEpoch}]
				if !old {
					return nil, nil, false
				}
				answer.Partitions = append(answer.Partitions,
					kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: p.Partition, LeaderEpoch: p.LeaderEpoch, EndOffset: end})
			}
			response.Topics = append(response.Topics, answer)
		}
		return response, nil, true
	})
	cluster.ShufflePartitionLeaders()
	return nil
}
