package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/pace"
)

// start is all that says where a partition's reading begins.
type start struct {
	logs   map[inbox.Partition]partitionLog
	group  kadm.OffsetResponses
	points map[inbox.Partition]inbox.Point
	// rebuild is nil unless the consumer awaits a swap.
	rebuild *inbox.Rebuild
}

func (st start) needsHistory() bool { return st.rebuild != nil && st.rebuild.NeedsHistory }

func (s *session) lookUpStart(ctx context.Context) (st start, err error) {
	if st.logs, _, err = s.listLogs(ctx); err != nil {
		return st, err
	}
	bounded, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	// The group's offsets come first: a commit of ours is then never newer than the points.
	if st.group, err = s.admin.FetchOffsets(bounded, s.config.Group); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return st, fmt.Errorf("asking Kafka for the offsets of group %s: %w", s.config.Group, err)
	}
	if st.rebuild, err = s.inbox.Rebuilding(ctx); err != nil {
		return st, err
	}
	st.points, err = s.inbox.Points(ctx)
	return st, err
}

// checkStart refuses a wrong start before joining the group, which another program may be using.
func (s *session) checkStart(ctx context.Context) error {
	st, err := s.lookUpStart(ctx)
	if st.rebuild != nil { // before any loop runs, so that goalTime never gives a rebuild this process's clock
		s.databaseTime.Store(&st.rebuild.Now)
	}
	for partition := range st.logs {
		if err == nil {
			_, err = s.firstPoint(st, partition)
		}
	}
	if err == nil && st.needsHistory() {
		err = s.checkNotCompacted(ctx)
	}
	if err != nil || len(st.points) > 0 {
		return err
	}
	if s.config.Start == StartGroup && len(st.group) == 0 {
		s.log.Warn("HOLDFAST_START is group, but the group has no offsets, so reading starts at the earliest record", "group", s.config.Group)
	}
	return s.checkVacated(ctx)
}

// checkVacated has a first start wait for another program to leave the group. Beside it,
// each would write only some partitions, and the other's last records would apply twice.
func (s *session) checkVacated(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	groups, err := s.admin.DescribeGroups(ctx, s.config.Group)
	if err != nil {
		return fmt.Errorf("asking Kafka for the members of group %s: %w", s.config.Group, err)
	}
	for _, member := range groups[s.config.Group].Members {
		if member.ClientID != s.clientID {
			return fmt.Errorf("another program (client id %q) is still a member of group %s; waiting for it to leave", member.ClientID, s.config.Group)
		}
	}
	return nil
}

// firstPoint returns the point that a partition gets if it has none.
func (s *session) firstPoint(st start, partition inbox.Partition) (inbox.Point, error) {
	log, exists := st.logs[partition]
	if !exists {
		return inbox.Point{}, fmt.Errorf("partition %d of %s does not exist", partition.Number, partition.Topic)
	}
	point := inbox.Point{Partition: partition, TopicID: log.topicID, Offset: log.start, LeaderEpoch: -1, End: log.end}
	committed, _ := st.group.Lookup(partition.Topic, partition.Number)
	foreign := committed.Topic != "" && committed.At >= 0 && !strings.HasPrefix(committed.Metadata, markPrefix)
	_, known := st.points[partition]
	switch {
	case committed.Err != nil:
		return point, committed.Err
	case known, !foreign, s.config.Start == StartEarliest:
	case s.config.Start == StartGroup:
		point.Offset = committed.At
	default:
		return point, fmt.Errorf("%w: group %s has offsets for %s that another program committed; set HOLDFAST_START to group "+
			"to go on from them, or to earliest to read everything", inbox.ErrRefused, s.config.Group, partition.Topic)
	}
	if !known && st.needsHistory() && point.Offset > 0 {
		return point, s.errNoHistory(fmt.Sprintf("partition %d of %s would start at offset %d", partition.Number, partition.Topic, point.Offset))
	}
	return point, nil
}

// assign answers the client's question where its new partitions start. An error
// would cost the whole assignment, so it keeps trying.
func (s *session) assign(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	for backoff := (pace.Backoff{}); ; {
		if s.report(ctx, "assignment", s.claim(ctx, offsets)) {
			return offsets, nil
		}
		if !backoff.Wait(ctx) {
			s.health.set("assignment", nil)
			return nil, ctx.Err()
		}
	}
}

func (s *session) claim(ctx context.Context, offsets map[string]map[int32]kgo.Offset) error {
	st, err := s.lookUpStart(ctx)
	if err != nil {
		return err
	}
	var firsts []inbox.Point
	for topic, numbers := range offsets {
		for number := range numbers {
			first, err := s.firstPoint(st, inbox.Partition{Topic: topic, Number: number})
			if err != nil {
				return err
			}
			firsts = append(firsts, first)
		}
	}
	points, err := s.inbox.Claim(ctx, firsts)
	if err != nil {
		return err
	}
	var renewed []inbox.Point
	for partition, stored := range points {
		points[partition] = s.settle(st, stored)
		if points[partition].TopicID != stored.TopicID {
			renewed = append(renewed, points[partition])
		}
	}
	// A rebuild compares its offsets with the live consumer's only if their stored topic ids agree.
	if len(renewed) > 0 {
		if err := s.inbox.Save(ctx, renewed); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for partition, point := range points {
		a := &assignment{point: point, committed: -1}
		if before := s.assigned[partition]; before != nil {
			before.revoked.Store(true)
		}
		s.assigned[partition] = a
		offsets[partition.Topic][partition.Number] = kgo.NewOffset().At(a.point.Offset).WithEpoch(a.point.LeaderEpoch)
	}
	s.progressed.Raise()
	return nil
}

// settle fits a stored point to the partition as it is now.
func (s *session) settle(st start, point inbox.Point) inbox.Point {
	log := st.logs[point.Partition]
	at := []any{"topic", point.Topic, "partition", point.Number}
	committed, _ := st.group.Lookup(point.Topic, point.Number)
	_, known := st.points[point.Partition]
	switch {
	case recreated(point.TopicID, log.topicID):
		s.log.Warn("the topic was recreated; reading it from its first record", at...)
		point.Offset, point.LeaderEpoch = log.start, -1
	case point.Offset == inbox.Earliest:
		point.Offset, point.LeaderEpoch = log.start, -1
	case point.Offset == inbox.Latest:
		point.Offset, point.LeaderEpoch = log.end, -1
	case known && committed.Topic != "" && committed.At >= 0 && committed.At != point.Offset && committed.Metadata != mark(committed.At):
		s.log.Warn("someone moved the group's offset, which has no effect: PostgreSQL says where reading resumes",
			append(at, "group_offset", committed.At, "offset", point.Offset, "to_move_it", s.seekCommand(point.Partition, fmt.Sprint(committed.At)))...)
	}
	point.TopicID, point.End = log.topicID, log.end
	return point
}

func (s *session) seekCommand(p inbox.Partition, to string) string {
	return fmt.Sprintf("holdfast seek --consumer %s --topic %s --partition %d --to %s --why ...", s.registry.Name(), p.Topic, p.Number, to)
}
