package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/bench/internal/servers"
	"github.com/holdfast/holdfast/examples/stockservice"
)

const stocks = 1000

func stockName(n int) string { return fmt.Sprint("stock-", n) }

// contender is one way to run a command. Neither has HTTP or a relay.
type contender struct {
	// open creates the tables and the stocks.
	open func(context.Context, *pgxpool.Pool) (increase, error)
	// totals selects the sum of the quantities, and the numbers of keys and of events that increases left.
	totals string
}

// increase adds 1 to a stock, once per key.
type increase func(ctx context.Context, key, stock string) error

var holdfast = contender{
	open: func(ctx context.Context, pool *pgxpool.Pool) (increase, error) {
		service, err := stockservice.New(pool, stockservice.Config{})
		if err == nil {
			err = service.Migrate(ctx)
		}
		for n := 0; n < stocks && err == nil; n++ {
			_, err = service.Create.Run(ctx, stockName(n), stockservice.Creation{StockID: stockName(n), ProductID: "bolt"})
		}
		return func(ctx context.Context, key, stock string) error {
			_, err := service.Increase.Run(ctx, key, stockservice.Change{StockID: stock, Count: 1})
			return err
		}, err
	},
	totals: `select sum(quantity), (select count(*) from holdfast.command) - count(*), (select count(*) from holdfast.outbox) - count(*)
	         from stock_service_stocks`,
}

func compareThroughput(ctx context.Context, s *servers.Servers, f flags) error {
	fmt.Printf("\nCommands a second on %d stocks; the median of %d runs.\n\n", stocks, f.runs)
	fmt.Println("| Clients | Holdfast | By hand | Ratio |\n| --- | --- | --- | --- |")
	for _, clients := range []int{1, 16} {
		var rates [2][]float64
		for range f.runs { // in turns, so that the machine's drift reaches both alike
			for i, c := range []contender{holdfast, byHand} {
				rate, err := c.measure(ctx, s, clients, f.length)
				if err != nil {
					return err
				}
				rates[i] = append(rates[i], rate)
			}
		}
		ours, theirs := quantile(rates[0], 0.5), quantile(rates[1], 0.5)
		fmt.Printf("| %d | %.0f | %.0f | %.2f |\n", clients, ours, theirs, ours/theirs)
	}
	return nil
}

func (c contender) measure(ctx context.Context, s *servers.Servers, clients int, length time.Duration) (rate float64, err error) {
	db, err := s.NewDatabase(ctx, "select")
	if err != nil {
		return 0, err
	}
	defer db.Drop()
	config := db.Pool.Config()
	config.MaxConns, config.MinConns = int32(clients), int32(clients)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	increase, err := c.open(ctx, pool)
	if err != nil {
		return 0, err
	}

	var done atomic.Int64
	all, running := errgroup.WithContext(ctx)
	began := time.Now()
	for range clients {
		all.Go(func() (err error) {
			for ; err == nil && time.Since(began) < length; done.Add(1) {
				err = increase(running, uuid.NewString(), stockName(rand.IntN(stocks)))
			}
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return 0, err
	}
	rate = float64(done.Load()) / time.Since(began).Seconds()

	var got [3]int64
	err = pool.QueryRow(ctx, c.totals).Scan(&got[0], &got[1], &got[2])
	if n := done.Load(); err == nil && got != [3]int64{n, n, n} {
		err = fmt.Errorf("%d commands left these units, keys and events: %v", n, got)
	}
	return rate, err
}
