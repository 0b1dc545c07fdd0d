package kafka

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	if cluster := b.Fake(); cluster != nil {
		cluster.ShufflePartitionLeaders() // Apache Kafka elects by itself
	}
	return nil
}
