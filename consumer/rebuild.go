package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/pace"
)

// followEvery sets how long a swap keeps the live consumer waiting.
const followEvery = 250 * time.Millisecond

// followLive keeps a rebuild ready for its swap: it has the resume points say up to when
// they are caught up, and repeats operators' decisions.
func (s *session) followLive(ctx context.Context) {
	var repeating sync.WaitGroup
	defer repeating.Wait()
	repeating.Go(func() { s.repeatDecisions(ctx) })
	for rest := time.Duration(0); pace.Sleep(ctx, rest, nil); rest = followEvery {
		rebuild, err := s.inbox.Rebuilding(ctx)
		if !s.report(ctx, "rebuild", err) {
			continue
		}
		if rebuild == nil {
			s.databaseTime.Store(nil)
			return
		}
		s.databaseTime.Store(&rebuild.Now)
		s.topicsMoved.Raise()
		s.progressed.Raise()
	}
}

// repeatDecisions runs until the swap. With many unsettled events a round is slow, so it
// rests for most of the time; a swap doesn't wait for it.
func (s *session) repeatDecisions(ctx context.Context) {
	defer s.health.set("decisions", nil)
	for rest := followEvery; pace.Sleep(ctx, rest, nil) && s.databaseTime.Load() != nil; {
		started := time.Now()
		var err error
		if s.leads() {
			err = s.inbox.RepeatDecisions(ctx)
		}
		s.report(ctx, "decisions", err)
		rest = min(max(followEvery, 9*time.Since(started)), 10*time.Second)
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
