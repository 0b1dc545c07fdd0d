package main

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/history"
)

const (
	// A burst each tick makes 1,000 events a second.
	burst = 20
	tick  = 20 * time.Millisecond

	longReleaseLength = 5000
)

// sendTraffic produces a badly delivered history until stop closes, and then what is still owed.
func (s *stage) sendTraffic(ctx context.Context, random *rand.Rand, stop <-chan struct{}) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	sent := 0
	more := func() bool {
		if sent++; sent%burst != 0 {
			return true
		}
		select {
		case <-stop:
			return false
		case <-ticker.C:
			return true
		}
	}
	delivery := history.History{Seed: random.Uint64(), Duplicates: 0.1, OutOfOrder: 0.05}
	return s.produce(ctx, delivery.Deliver(s.model.events(random, more)))
}

// longRelease sends a long history whose first event comes last, so that other faults cut its release.
func (s *stage) longRelease(ctx context.Context) error {
	stock := s.model.open(cycle)
	events := make([]history.Event, longReleaseLength+2) // it ends filled
	for i := range events {
		events[i] = s.model.next(stock)
	}
	if err := s.produce(ctx, slices.Values(events[1:])); err != nil {
		return err
	}
	sleep(ctx, time.Second)
	return s.produce(ctx, slices.Values(events[:1]))
}

// produce spreads each stock's events, and the copies of each event, over the partitions.
func (s *stage) produce(ctx context.Context, events iter.Seq[history.Event]) error {
	records := func(yield func(*kgo.Record) bool) {
		delivery := 0
		for e := range events {
			delivery++
			if !yield(&kgo.Record{Topic: topic, Key: []byte(strconv.Itoa(delivery)), Value: e.JSON()}) {
				return
			}
		}
	}
	// A broker that is starting may not know the topic yet.
	return s.Broker.ProduceAll(ctx, records, kgo.UnknownTopicRetries(-1))
}
