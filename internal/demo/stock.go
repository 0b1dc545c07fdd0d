package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/holdfast/holdfast/internal/testenv/history"
)

var stockEvents = history.History{Seed: 1, Count: 200_000, Keys: 5000, Duplicates: 0.05, OutOfOrder: 0.05}

func (s *stage) backlog(ctx context.Context) error {
	want := stockEvents.Expected()
	return perform(ctx,
		s.projector.Stop,
		say("5% are sent twice, and 5% after their successor. Then stock-projector starts."),
		func(ctx context.Context) error { return s.Broker.ProduceAll(ctx, stockEvents.Records(stockTopic)) },
		s.project,
		s.show("holdfast.unsettled", `select event_id, state, reason from holdfast.unsettled where consumer = 'stock-projector'`),
		s.show("stock", `select count(*) as stocks, sum(quantity) as total_quantity from stock`,
			fmt.Sprintf("%d | %d", len(want), want.Total())),
		func(ctx context.Context) error { return want.Check(ctx, s.Pool) },
		say("Every row equals that of a model that took each event once, in order."),
		func(ctx context.Context) error { return s.projector.Stop(ctx) },
	)
}

// project starts stock-projector, and follows its group's lag down to 0.
func (s *stage) project(ctx context.Context) error {
	total, err := s.Broker.Lag(ctx, stockProjector, stockTopic)
	if err != nil {
		return err
	}
	started := time.Now()
	if err := s.start(stockProjector); err != nil {
		return err
	}

	// A terminal gets one line that is rewritten; a log gets a line for each change.
	ending := "\n"
	if info, err := os.Stdout.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		ending = "\r"
		defer fmt.Println()
	}
	shown := int64(-1)
	return s.projector.Until(ctx, func(ctx context.Context) error {
		lag, err := s.Broker.Lag(ctx, stockProjector, stockTopic)
		if err != nil {
			return err
		}
		if done := total - lag; done != shown {
			shown = done
			fmt.Printf("     %3d%%  %6d of %d records acknowledged after %.1f s%s",
				100*done/total, done, total, time.Since(started).Seconds(), ending)
		}
		if lag != 0 {
			return fmt.Errorf("the lag is still %d", lag)
		}
		return nil
	})
}
