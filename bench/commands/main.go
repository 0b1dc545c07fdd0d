// Command commands measures the write side, on Apache Kafka and PostgreSQL: commands against
// the same transaction written by hand, and the time until a command's effect can be read.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/bench/internal/servers"
)

type flags struct {
	runs, samples int
	length        time.Duration
}

func main() {
	var f flags
	flag.IntVar(&f.runs, "runs", 3, "runs of each throughput trial")
	flag.DurationVar(&f.length, "length", 5*time.Second, "the length of a run")
	flag.IntVar(&f.samples, "samples", 300, "commands to follow to the projection")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, f)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, f flags) error {
	if f.runs < 1 || f.samples < 1 || f.length <= 0 {
		return errors.New("-runs, -length and -samples must be above 0")
	}
	s, err := servers.Open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	machine, err := s.Describe(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%+v\n", machine)
	if err := compareThroughput(ctx, s, f); err != nil {
		return err
	}
	return compareLatency(ctx, s, f)
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}
