// Package stockservice is the write side of the stock example. Each change is a
// [command.Command] that appends its event to the outbox, and a read can wait until
// the projection has applied that event.
package stockservice

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/command"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/outbox"
)

const (
	// name is the service's producer_id, and the scope of its idempotency keys.
	name      = "stock-service"
	projector = "stock-projector"

	// databaseTimeout bounds a command or a query, so that it ends within a shutdown's grace.
	databaseTimeout = 5 * time.Second
)

//go:embed schema.sql
var schema string

// Config tunes the service. The zero value has the defaults.
type Config struct {
	// Capacity is the highest quantity of a stock. Default: the highest that fits 64 bits.
	Capacity int64
	// Topic gets the events. Default: stock.events.
	Topic string
	// ReadWait is how long a read waits for the projection. Default: 2s.
	ReadWait time.Duration
	// KeyRetention is how long Cleanup leaves an idempotency key alone. Default: for good.
	KeyRetention time.Duration
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Service has the commands on stocks. Any number of instances may share a database.
type Service struct {
	Create             *command.Command[Creation, Answer]
	Increase, Decrease *command.Command[Change, Answer]
	Delete             *command.Command[Deletion, Answer]

	pool   *pgxpool.Pool
	config Config
	store  *command.Store
	waiter *inbox.Waiter
}

// New does no I/O. Commands fail until [Service.Migrate] has run, and their events
// stay in the outbox until a relay does.
func New(pool *pgxpool.Pool, config Config) (*Service, error) {
	config.Capacity = cmp.Or(config.Capacity, math.MaxInt64)
	config.Topic = cmp.Or(config.Topic, "stock.events")
	config.ReadWait = cmp.Or(config.ReadWait, 2*time.Second)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.Capacity < 0 || config.ReadWait < 0 {
		return nil, errors.New("stockservice: Capacity and ReadWait can't be negative")
	}
	store, err := command.NewStore(pool, command.Config{Scope: name, Timeout: databaseTimeout, Retention: config.KeyRetention})
	if err != nil {
		return nil, err
	}
	s := &Service{pool: pool, config: config, store: store, waiter: inbox.NewWaiter(pool, projector)}
	s.Create = command.Define(store, "stock.create", s.create)
	s.Increase = command.Define(store, "stock.increase", s.increase)
	s.Decrease = command.Define(store, "stock.decrease", s.decrease)
	s.Delete = command.Define(store, "stock.delete", s.delete)
	return s, nil
}

// Migrate creates the tables that the service writes. Any number of instances may call it at once.
func (s *Service) Migrate(ctx context.Context) error {
	if err := command.Migrate(ctx, s.pool); err != nil {
		return err
	}
	if err := outbox.Migrate(ctx, s.pool); err != nil {
		return err
	}
	// A service whose tables change would call its own migration tool here.
	_, err := s.pool.Exec(ctx, schema)
	return err
}

// Cleanup forgets the idempotency keys that are past the retention, and returns how many.
func (s *Service) Cleanup(ctx context.Context) (int64, error) { return s.store.Cleanup(ctx) }
