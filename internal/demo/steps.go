package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// step is one line of a scene: something done, or something claimed.
type step func(context.Context) error

func perform(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func say(text string) step {
	return func(context.Context) error {
		fmt.Println("   " + text)
		return nil
	}
}

func (s *stage) exec(sql string) step {
	return func(ctx context.Context) error {
		fmt.Println("   sql> " + sql)
		_, err := s.Pool.Exec(ctx, sql)
		return err
	}
}

func (s *stage) send(events ...sample.Event) step {
	return func(ctx context.Context) error {
		return s.Broker.Produce(ctx, sample.Records(documentTopic, events...)...)
	}
}

// deliver sends events one by one, and waits until each is acknowledged.
func (s *stage) deliver(events ...sample.Event) step {
	var steps []step
	for _, e := range events {
		steps = append(steps, s.send(e), s.acknowledged)
	}
	return func(ctx context.Context) error { return perform(ctx, steps...) }
}

// acknowledged waits for a lag of 0. Every record sent so far is then settled or stored.
func (s *stage) acknowledged(ctx context.Context) error {
	return s.projector.Until(ctx, func(ctx context.Context) error {
		return s.Broker.CaughtUp(ctx, approvalView, documentTopic)
	})
}

// show waits until a query returns the claimed rows, and prints them under a title. A claimed row
// may leave out the last columns.
func (s *stage) show(title, query string, claimed ...string) step {
	matches := func(row, claim string) bool {
		return row == claim || strings.HasPrefix(row, claim+postgres.Separator)
	}
	return func(ctx context.Context) error {
		return s.projector.Until(ctx, func(ctx context.Context) error {
			result, err := postgres.Query(ctx, s.Pool, query)
			if err != nil {
				return err
			}
			if !slices.EqualFunc(result.Rows, claimed, matches) {
				return fmt.Errorf("%s has %q, but should have %q", title, result.Rows, claimed)
			}
			return printTable(title, result)
		})
	}
}

func printTable(title string, result postgres.Result) error {
	if len(result.Rows) == 0 {
		fmt.Printf("     %s: no rows\n", title)
		return nil
	}
	fmt.Printf("     %s:\n", title)
	columns := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, line := range append([]string{result.Header}, result.Rows...) {
		fmt.Fprintln(columns, "       "+strings.ReplaceAll(line, postgres.Separator, "\t"))
	}
	return columns.Flush()
}
