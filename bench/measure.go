package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/bench/internal/report"
	"github.com/holdfast/holdfast/bench/internal/servers"
	"github.com/holdfast/holdfast/bench/internal/trial"
)

// measure runs the trials in rounds, so that a machine's drift reaches all contenders alike.
// Their results replace earlier ones, and are saved after each run.
func measure(ctx context.Context, f flags, trials []trial.Trial, results *trial.Results) error {
	began := time.Now()
	s, err := servers.Open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	runner, err := trial.NewRunner(ctx, s, f.Options, trials)
	if err != nil {
		return err
	}
	defer runner.Close()
	results.Events = f.Events
	if results.Machine, err = s.Describe(ctx); err != nil {
		return err
	}

	var failed []string
	timedOut := map[string]bool{} // waiting that long once is enough
	for round := range f.runs {
		for _, t := range trials {
			if timedOut[t.Name()] {
				continue
			}
			sample, err := runner.Run(ctx, t, *results)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if round == 0 {
				delete(results.Samples, t.Name())
			}
			fmt.Printf("%4.0f s  run %d  %-24s ", time.Since(began).Seconds(), round+1, t.Name())
			if err != nil {
				fmt.Println("FAILED:", err)
				failed = append(failed, t.Name())
				timedOut[t.Name()] = errors.Is(err, context.DeadlineExceeded)
			} else {
				fmt.Println(report.Line(t, sample))
				results.Samples[t.Name()] = append(results.Samples[t.Name()], sample)
			}
			if f.experimental() {
				continue
			}
			if err := results.Write(f.resultsFile()); err != nil {
				return err
			}
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("runs failed: %v", failed)
	}
	return nil
}
