package consumer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/pace"
)

// session is one reading of the topics from their resume points. Whenever what it
// remembers may be wrong, it ends, and the next one starts from what PostgreSQL says.
type session struct {
	*Consumer
	inbox *inbox.Inbox
	// admin is outside the group, so that checks can precede joining it.
	admin    *kadm.Client
	clientID string
	lanes    []*lane
	buffer   *semaphore.Weighted
	inflate  inflater
	end      context.CancelCauseFunc
	closing  atomic.Bool
	// databaseTime is a recent reading of the database's clock, while a rebuild awaits its swap.
	databaseTime atomic.Pointer[time.Time]
	// backlogged says that Kafka has many more records than the last poll took, and full that the buffer has no room.
	backlogged, full atomic.Bool

	mu          sync.Mutex
	assigned    map[inbox.Partition]*assignment
	queued      map[[16]byte]bool // the subjects of due items in the lanes
	queuedBytes int

	saving                       *semaphore.Weighted
	progressed, due, topicsMoved pace.Signal
}

// The steps of a shutdown, which add up to less than ten seconds.
const (
	finishWithin = 3 * time.Second
	saveWithin   = 2 * time.Second
	leaveWithin  = 1500 * time.Millisecond
)

func (c *Consumer) open(ctx context.Context) (*session, error) {
	in, err := inbox.Open(ctx, c.config.Pool, c.registry, c.config.Settings)
	if err != nil {
		return nil, err
	}
	s := &session{
		Consumer: c, inbox: in, buffer: semaphore.NewWeighted(int64(c.config.BufferBytes)), saving: semaphore.NewWeighted(1),
		assigned: map[inbox.Partition]*assignment{}, queued: map[[16]byte]bool{},
		progressed: pace.NewSignal(), due: pace.NewSignal(), topicsMoved: pace.NewSignal(),
	}
	if err = s.prepare(ctx); err != nil {
		s.close(ctx)
		return nil, err
	}
	return s, nil
}

func (s *session) prepare(ctx context.Context) error {
	client, err := kgo.NewClient(s.clientOptions()...)
	if err != nil {
		return fmt.Errorf("%w: %w", inbox.ErrRefused, err)
	}
	s.admin = kadm.NewClient(client)
	s.clientID, _ = client.OptValue(kgo.ClientID).(string)
	if err := s.checkStart(ctx); err != nil {
		return err
	}
	var lanes []*inbox.Lane
	for i := range s.config.Lanes {
		worker, err := s.inbox.NewLane(ctx)
		if err != nil {
			return err
		}
		lanes = append(lanes, worker)
		s.lanes = append(s.lanes, &lane{name: fmt.Sprint("lane ", i), worker: worker, filled: pace.NewSignal()})
	}
	s.health.watch(lanes)
	return nil
}

func (s *session) close(ctx context.Context) {
	if s.admin != nil {
		s.admin.Close()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.inbox.Close(ctx) // what it leaves behind expires
}

// run returns why the session has ended.
func (s *session) run(parent context.Context) error {
	defer s.close(parent)
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	s.end = end
	// Transactions in flight and the last commit outlive ctx, each for a while.
	working, stopWorking := context.WithCancel(context.WithoutCancel(parent))
	defer stopWorking()
	connected, disconnect := context.WithCancel(context.WithoutCancel(parent))
	defer disconnect()

	client, err := kgo.NewClient(s.groupOptions(connected)...)
	if err != nil {
		return fmt.Errorf("%w: %w", inbox.ErrRefused, err)
	}
	s.log.Info("reading", "topics", s.config.Topics, "group", s.config.Group, "lanes", len(s.lanes))
	var loops sync.WaitGroup
	for _, l := range s.lanes {
		loops.Go(func() { s.work(ctx, working, l) })
	}
	loops.Go(func() { s.fetch(ctx, client) })
	loops.Go(func() { s.keepSaving(ctx, client) })
	loops.Go(func() { s.watchTopics(ctx, client) })
	loops.Go(func() { s.pollDue(ctx) })
	loops.Go(func() { s.sweep(ctx) })
	loops.Go(func() { s.fetchMissing(ctx) })
	loops.Go(func() { s.followLive(ctx) })
	loops.Go(func() { s.reportBacklog(ctx) })

	<-ctx.Done()
	defer time.AfterFunc(finishWithin, stopWorking).Stop()
	loops.Wait()
	s.closing.Store(true)
	saving, cancel := context.WithTimeout(connected, saveWithin)
	defer cancel()
	if err := s.save(saving, client); err != nil && parent.Err() != nil {
		s.log.Warn("the last offsets were not committed; some records will be read again, without effect", "error", err)
	}
	defer time.AfterFunc(leaveWithin, disconnect).Stop()
	client.CloseAllowingRebalance()
	return context.Cause(ctx)
}

// report takes the outcome of a part's latest try, and tells whether it succeeded.
func (s *session) report(ctx context.Context, part string, err error) bool {
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, inbox.ErrOutdated), errors.Is(err, inbox.ErrRefused), errors.Is(err, inbox.ErrReplaced):
		s.end(err)
	default:
		s.health.set(part, err)
	}
	return err == nil
}

func (s *session) clientOptions() []kgo.Opt {
	defaults := []kgo.Opt{
		kgo.ClientID("holdfast"),
		kgo.MetadataMinAge(500 * time.Millisecond),
		kgo.SessionTimeout(20 * time.Second), // how long a dead instance's partitions lie still
		kgo.HeartbeatInterval(time.Second),
		kgo.FetchMaxWait(time.Second),
	}
	return slices.Concat(defaults, s.config.Kafka)
}

func (s *session) groupOptions(ctx context.Context) []kgo.Opt {
	return append(slices.Concat(s.clientOptions(), s.inflate.start(s.config.BufferBytes)),
		kgo.WithContext(ctx),
		kgo.ConsumerGroup(s.config.Group),
		kgo.ConsumeTopics(s.config.Topics...),
		kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(),                              // or a marker at the end would keep lag above 0
		kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()), // never skip expired records silently
		kgo.ConsumePreferringLagFn(takeTurns),
		kgo.DisableFetchSessions(), // in a session, the broker picks the order
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) {
			s.health.set("group", nil)
		}),
		kgo.AdjustFetchOffsetsFn(s.assign),
		kgo.OnPartitionsRevoked(s.revoke),
		kgo.OnPartitionsLost(func(_ context.Context, cl *kgo.Client, lost map[string][]int32) { s.release(cl, lost) }),
	)
}
