package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/pace"
)

const (
	dueEvery = time.Second
	// maxQueuedDue keeps due work from piling up behind a lane that is stuck.
	maxQueuedDue = 16384
)

// pollDue feeds the lanes the work that comes from the database.
func (s *session) pollDue(ctx context.Context) {
	for {
		work, err := s.inbox.Due(ctx)
		s.report(ctx, "database", err)
		s.enqueue(work.Items)
		wait := dueEvery
		if work.Next > 0 {
			wait = min(wait, work.Next)
		}
		const rest = 20 * time.Millisecond
		if !pace.Sleep(ctx, rest, nil) || !pace.Sleep(ctx, wait-rest, s.due) {
			return
		}
	}
}

// enqueue hands due items to their lanes, unless they are there already.
func (s *session) enqueue(items []*inbox.Item) {
	if len(items) == 0 {
		return
	}
	parts := make([][]*inbox.Item, len(s.lanes))
	s.mu.Lock()
	for _, item := range items {
		if subject := item.Subject(); !s.queued[subject] && len(s.queued) < maxQueuedDue && s.queuedBytes <= s.config.BufferBytes/2 {
			s.queued[subject], s.queuedBytes = true, s.queuedBytes+item.Size()
			parts[s.laneOf(item)] = append(parts[s.laneOf(item)], item)
		}
	}
	s.mu.Unlock()
	for i, part := range parts {
		s.lanes[i].push(part, nil)
	}
}

func (s *session) dequeued(items []*inbox.Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range items {
		delete(s.queued, item.Subject())
		s.queuedBytes -= item.Size()
	}
	s.due.Raise() // there may be more
}

// leads reports whether this instance does the chores that need doing only once.
// Two that both believe so only repeat some work.
func (s *session) leads() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.assigned[inbox.Partition{Topic: s.config.Topics[0]}] != nil
}

// fetchMissing feeds the lanes what the user's function finds for old gaps.
func (s *session) fetchMissing(ctx context.Context) {
	if s.declared.Fetch == nil {
		return
	}
	every := min(max(s.declared.FetchAfter/4, 50*time.Millisecond), time.Minute)
	for since := (time.Time{}); pace.Sleep(ctx, every, nil); {
		if !s.leads() {
			since = time.Time{}
			s.health.set("gaps", nil) // it makes no more tries that could clear this
			continue
		}
		now := time.Now()
		err := s.inbox.FetchMissing(ctx, since, now, func(records []event.Record) {
			// They belong to no partition, so their span moves no offset.
			s.deliver(ctx, new(assignment).extend(0, 0, len(records)), records)
		})
		if s.report(ctx, "gaps", err) {
			since = now
		}
	}
}

// sweep applies the inbox retention.
func (s *session) sweep(ctx context.Context) {
	if s.config.Retention == 0 {
		return
	}
	for pace.Sleep(ctx, min(max(s.config.Retention/10, time.Second), time.Hour), nil) {
		if !s.leads() {
			continue
		}
		removed, err := s.inbox.Sweep(ctx, s.config.Topics)
		if err != nil && !errors.Is(err, context.Canceled) {
			s.log.Warn("cleaning the inbox failed, and will be tried again", "error", err)
		} else if removed > 0 {
			s.log.Info("cleaned the inbox", "removed", removed)
		}
	}
}
