package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/stockapi"
)

const (
	services = 2
	clients  = 6
	// Few and small, so that commands meet, and both bounds refuse some.
	shelves       = 8
	shelfCapacity = 40
	// Shorter than most faults, so that retries meet first tries that are still running.
	clientTimeout = 300 * time.Millisecond
)

// commandFaults are the shared faults that a command must survive. A database that goes
// back in time is not among them: it loses acknowledged commands, which nothing can re-read.
var commandFaults = []string{"PostgreSQL crashes", "PostgreSQL read-only", "broker killed"}

// commandStorm adds services, each with its relay. Clients send commands and retry them, while
// services, projectors, the database and the broker suffer faults.
func (s *stage) commandStorm(ctx context.Context, seed uint64, count *count, faults int) error {
	instances, err := s.addServices()
	if err != nil {
		return err
	}
	book := new(ledger)
	for shelf := range shelves {
		if err := book.send(ctx, instances, order{key: shelfName(shelf), stock: shelfName(shelf)}); err != nil {
			return err
		}
	}

	targets := s.targets(seed + 1)
	shared := targets[0]
	shared.faults = slices.DeleteFunc(shared.faults, func(f fault) bool { return !slices.Contains(commandFaults, f.name) })
	shared.pause /= 2
	for _, t := range targets[1 : len(targets)-services] {
		t.pause *= 4 // the projectors have had their turn
	}
	goal := count.total() + faults
	all, running := errgroup.WithContext(ctx)
	for _, t := range targets {
		all.Go(func() error { return t.strike(running, count, goal) })
	}
	for client := range clients {
		random := rand.New(rand.NewPCG(seed, uint64(100+client)))
		all.Go(func() error {
			for n := 0; count.total() < goal; n++ {
				by := (1 + random.Int64N(9)) * (1 - 2*random.Int64N(2))
				o := order{key: fmt.Sprint(client, "-", n), stock: shelfName(random.IntN(shelves)), by: by}
				first := n % services
				if err := book.send(running, slices.Concat(instances[first:], instances[:first]), o); err != nil {
					return err
				}
				sleep(running, upTo(random, 20*time.Millisecond))
			}
			return nil
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	book.print()
	return s.checkCommands(ctx, book, instances)
}

func shelfName(n int) string { return fmt.Sprint("shelf-", n) }

func (s *stage) addServices() (instances []stockapi.Client, err error) {
	for n := range services {
		port, err := host.FreePort()
		if err != nil {
			return nil, err
		}
		env := process.Env{"HTTP_ADDR": host.Addr(port), "STOCK_CAPACITY": fmt.Sprint(shelfCapacity)}
		if err := s.addInstance(fmt.Sprint("service-", n+1), stockapi.Program, env); err != nil {
			return nil, err
		}
		instances = append(instances, stockapi.Client{Addr: host.Addr(port), Timeout: clientTimeout})
	}
	return instances, nil
}

// checkCommands compares what the clients were told with what they are told now, with the
// service's table and with the projection.
func (s *stage) checkCommands(ctx context.Context, book *ledger, instances []stockapi.Client) error {
	for _, i := range s.instances {
		if err := i.revive(); err != nil {
			return err
		}
	}
	want := book.replay(s.checker)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, e := range book.entries {
		again, _, err := stockapi.Insist(ctx, e.request(), instances...)
		if err != nil {
			return fmt.Errorf("repeat command %s: %w", e.key, err)
		}
		if again != e.reply {
			s.checker.report(doubled, "command "+e.key, "was answered %+v, and later %+v", e.reply, again)
		}
	}
	for stock, last := range want {
		var quantity int64
		err := host.Until(ctx, func(ctx context.Context) error {
			return s.Pool.QueryRow(ctx, `select quantity from stock_service_stocks where stock_id = $1`, stock).Scan(&quantity)
		})
		if err != nil || quantity != last.Quantity {
			s.checker.report(lost, stock, "is %d in the service, but its last answer was %d (%v)", quantity, last.Quantity, err)
		}
		read, _, err := stockapi.Insist(ctx, stockapi.Read(stock, last.Sequence), instances...)
		if err != nil || read.Status != 200 || read.Quantity != last.Quantity {
			s.checker.report(stranded, stock, "is %+v in the projection, but its last answer was %d (%v)", read, last.Quantity, err)
		}
	}
	return nil
}
