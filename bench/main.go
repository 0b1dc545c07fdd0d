// Command bench measures Holdfast against other consumers, on Apache Kafka and PostgreSQL.
// It runs on Linux, from its own directory. docs/performance.md gives the method.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/holdfast/holdfast/bench/internal/report"
	"github.com/holdfast/holdfast/bench/internal/scenario"
	"github.com/holdfast/holdfast/bench/internal/servers"
	"github.com/holdfast/holdfast/bench/internal/trial"
)

const page = "../docs/performance.md"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, parseFlags())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, f flags) error {
	switch {
	case f.list:
		list()
		return nil
	case f.serve:
		return servers.Serve(ctx)
	}

	trials, err := scenario.Select(f.scenarios, f.contenders)
	if err != nil {
		return err
	}
	results, err := trial.ReadResults(f.resultsFile())
	if err != nil {
		return err
	}
	if f.runs > 0 {
		err = measure(ctx, f, trials, &results)
	}
	if len(results.Samples) > 0 {
		fmt.Print("\n", report.Markdown(results, trials))
	}
	if err != nil || !f.publish {
		return err
	}
	if trials, err = scenario.Select(nil, nil); err != nil {
		return err
	}
	return report.Publish(results, trials, page)
}

func list() {
	for _, s := range scenario.All {
		fmt.Printf("%-12s %s\n%12s", s.Name, s.Title, "")
		for _, t := range s.Needs() {
			fmt.Print(" ", t.Name())
		}
		fmt.Println()
	}
}
