package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/internal/testenv/history"
	"github.com/holdfast/holdfast/internal/testenv/host"
)

// patience is how long the projectors get to heal, once the faults have stopped.
const patience = 90 * time.Second

// target draws faults, one at a time, from a shuffled deck. Each kind thus comes up as its weight says.
type target struct {
	faults []fault
	pause  time.Duration // the longest, between two faults
	random *rand.Rand
	deck   []fault
}

func (s *stage) targets(seed uint64) []*target {
	random := rand.New(rand.NewPCG(seed, 1))
	targets := []*target{{faults: s.faults(random), pause: 6 * time.Second, random: random}}
	for n, i := range s.instances {
		random := rand.New(rand.NewPCG(seed, uint64(2+n)))
		targets = append(targets, &target{faults: i.faults(random), pause: 500 * time.Millisecond, random: random})
	}
	return targets
}

func (t *target) draw() fault {
	if len(t.deck) == 0 {
		for _, f := range t.faults {
			for range f.weight {
				t.deck = append(t.deck, f)
			}
		}
		t.random.Shuffle(len(t.deck), func(i, j int) { t.deck[i], t.deck[j] = t.deck[j], t.deck[i] })
	}
	f := t.deck[0]
	t.deck = t.deck[1:]
	return f
}

// strike injects faults until the count reaches goal.
func (t *target) strike(ctx context.Context, count *count, goal int) error {
	for {
		sleep(ctx, upTo(t.random, t.pause))
		if ctx.Err() != nil || count.total() >= goal {
			return context.Cause(ctx)
		}
		f := t.draw()
		switch err := f.inject(ctx); {
		case err == nil:
			count.add(f.name)
		case !errors.Is(err, errMissed):
			return fmt.Errorf("inject %q: %w", f.name, err)
		}
	}
}

// storm sends traffic while all targets suffer faults at once, until the count reaches goal.
func (s *stage) storm(ctx context.Context, targets []*target, random *rand.Rand, count *count, goal int) error {
	all, ctx := errgroup.WithContext(ctx)
	calm := make(chan struct{})
	all.Go(func() error { return s.sendTraffic(ctx, random, calm) })
	all.Go(func() error {
		s.watch(ctx, calm)
		return nil
	})
	all.Go(func() error {
		defer close(calm)
		strikes, ctx := errgroup.WithContext(ctx)
		for _, t := range targets {
			strikes.Go(func() error { return t.strike(ctx, count, goal) })
		}
		return strikes.Wait()
	})
	return all.Wait()
}

// watch checks the database several times a second, whenever it can be read.
func (s *stage) watch(ctx context.Context, stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-time.After(250 * time.Millisecond):
		}
		if now, err := readSnapshot(ctx, s.Pool, false); err == nil {
			s.checker.checkAlways(now)
		}
	}
}

// settle waits for the right table, nothing unsettled and no lag. It restarts nothing that runs:
// the projectors must heal by themselves.
func (s *stage) settle(ctx context.Context, want history.Table) error {
	for _, i := range s.instances {
		if err := i.revive(); err != nil {
			return err
		}
	}
	wait := patience
	if len(s.checker.seen()) > 0 {
		wait /= 9 // the verdict is in
	}
	healing, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	trouble := host.Until(healing, func(ctx context.Context) error {
		if err := s.Broker.CaughtUp(ctx, projector, topic); err != nil {
			return err
		}
		now, err := readSnapshot(ctx, s.Pool, true)
		if err == nil && (len(now.unsettled) > 0 || !maps.Equal(now.stocks, want)) {
			err = errors.New("the database differs from the model")
		}
		return err
	})
	if trouble == nil {
		return nil
	}

	now, err := readSnapshot(ctx, s.Pool, true)
	if err != nil {
		return err
	}
	s.checker.checkAtRest(now, want)
	if len(s.checker.seen()) == 0 {
		s.checker.report(misbehaved, "the group", "didn't heal within %s: %v", wait, trouble)
	}
	return nil
}

// exec runs a statement until it succeeds: it may meet a dead connection, or lose a deadlock.
func (s *stage) exec(ctx context.Context, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return host.Until(ctx, func(ctx context.Context) error {
		_, err := s.Pool.Exec(ctx, sql)
		return err
	})
}
