package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/pace"
)

// followEvery sets how long a swap keeps the live consumer waiting.
const followEvery = 250 * time.Millisecond

// followLive keeps a rebuild ready for its swap: it repeats operators' decisions, and has
// the resume points say up to when they are caught up.
func (s *session) followLive(ctx context.Context) {
	for rest := time.Duration(0); pace.Sleep(ctx, rest, nil); {
		rebuild, err := s.inbox.Rebuilding(ctx)
		if err == nil && rebuild == nil {
			s.databaseTime.Store(nil)
			s.report(ctx, "rebuild", nil)
			return
		}
		started := time.Now()
		if err == nil {
			s.databaseTime.Store(&rebuild.Now)
			s.topicsMoved.Raise()
			s.progressed.Raise()
			if s.leads() {
				err = s.inbox.RepeatDecisions(ctx)
			}
		}
		s.report(ctx, "rebuild", err)
		rest = max(followEvery, time.Since(started))
	}
}

// goalTime returns a time that has passed, or zero if nobody asks when the partitions were
// caught up. A swap compares it with the database's clock.
func (s *session) goalTime() time.Time {
	if at := s.databaseTime.Load(); at != nil {
		return *at
	}
	if s.config.Retention > 0 {
		return time.Now()
	}
	return time.Time{}
}

func (s *session) errNoHistory(because string) error {
	return fmt.Errorf("%w: a rebuild needs the whole history, but %s; copy the live tables, and then run 'holdfast seed --consumer %s' on the copy",
		inbox.ErrRefused, because, s.registry.Name())
}

// checkNotCompacted refuses a log that may have lost records behind its first offset.
func (s *session) checkNotCompacted(ctx context.Context) error {
	if s.declared.Rules.Contract == order.Latest { // a key's last event has its whole state
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	described, err := s.admin.DescribeTopicConfigs(ctx, s.config.Topics...)
	for _, topic := range described {
		if topic.Err != nil && !errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			err = topic.Err
		}
		for _, config := range topic.Configs {
			if config.Key == "cleanup.policy" && strings.Contains(config.MaybeValue(), "compact") {
				return s.errNoHistory("topic " + topic.Name + " is compacted")
			}
		}
	}
	if err != nil {
		return fmt.Errorf("asking Kafka whether the topics are compacted, which a rebuild has to know (DescribeConfigs): %w", err)
	}
	return nil
}
