// Command chaos runs three stock projectors on Apache Kafka and PostgreSQL, injects faults at random
// under traffic, and checks the database against a model of its own. Then it adds two stock services,
// and injects half as many faults again while clients send commands.
//
// The seed fixes the traffic and each target's order of faults. Timing is the machine's, so no two
// runs are quite alike.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// faultsPerRound keeps later restarts from hiding an instance that is stuck: after each round, all
// must heal with no help.
const faultsPerRound = 100

func main() {
	seed := flag.Uint64("seed", rand.Uint64N(1_000_000), "the seed of the traffic and the faults")
	faults := flag.Int("faults", 60, "how many faults to inject")
	mutate := flag.Bool("mutants", false, "break the engine on purpose, and require the checker to notice")
	flag.Parse()
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	check := checkEngine
	if *mutate {
		check = checkMutants
	}
	if err := check(ctx, *seed, *faults); err != nil {
		log.Fatal("\nFAIL: ", err)
	}
	fmt.Println("\nPASS")
}

func checkEngine(ctx context.Context, seed uint64, faults int) error {
	seen, err := run(ctx, seed, faults)
	if err == nil && len(seen) > 0 {
		err = errors.New("the promise was broken")
	}
	return err
}

// run prints its progress and results, and returns the kinds of violation that it saw.
func run(ctx context.Context, seed uint64, faults int) ([]violation, error) {
	logs, err := os.MkdirTemp("", "holdfast-chaos-")
	if err != nil {
		return nil, err
	}
	fmt.Printf("Seed %d, %d faults. The logs are in %s, and stay there after a violation.\n", seed, faults, logs)
	s := &stage{model: newModel(seed), checker: newChecker(), logs: logs}
	defer s.Close()
	if err := s.open(ctx); err != nil {
		return nil, err
	}
	if err := s.exec(ctx, `select from stock, holdfast.unsettled`); err != nil {
		return nil, fmt.Errorf("wait for the projectors' tables: %w", err)
	}

	targets, traffic := s.targets(seed), rand.New(rand.NewPCG(seed, 0))
	count := &count{byName: map[string]int{}}
	started := time.Now()
	for count.total() < faults && len(s.checker.seen()) == 0 {
		if err := s.storm(ctx, targets, traffic, count, min(faults, count.total()+faultsPerRound)); err != nil {
			return nil, err
		}
		calm := time.Now()
		want, events := s.model.expected()
		if err := s.settle(ctx, want); err != nil {
			return nil, err
		}
		fmt.Printf("%7s  %d faults, %d events; checked %.1f s after the last\n",
			time.Since(started).Round(time.Second), count.total(), events, time.Since(calm).Seconds())
	}
	if len(s.checker.seen()) == 0 {
		if err := s.commandStorm(ctx, seed, count, faults/2); err != nil {
			return nil, err
		}
	}

	count.print()
	s.checker.print()
	if seen := s.checker.seen(); len(seen) > 0 {
		return seen, nil
	}
	return nil, os.RemoveAll(logs)
}
