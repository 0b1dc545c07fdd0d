package main

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/examples/stockservice"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/pace"
)

const (
	checkEvery   = time.Second
	checkTimeout = 10 * time.Second
	cleanUpEvery = 10 * time.Minute
)

// chores is the service's background work. Kafka plays no part in its readiness:
// the outbox is there so that commands don't need it.
type chores struct {
	service  *stockservice.Service
	pool     *pgxpool.Pool
	migrated bool
	trouble  atomic.Pointer[error]
}

func (c *chores) ready() error { return *c.trouble.Load() }

// check creates the tables if that is still to do, and records whether the database
// takes commands. It returns only an error that waiting won't cure.
func (c *chores) check(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var err error
	if !c.migrated {
		err = c.service.Migrate(bounded)
		if fault.Code(err) != "" && fault.Of(err) < fault.Trouble {
			return err
		}
		c.migrated = err == nil
	}
	if err == nil {
		err = c.writable(bounded)
	}
	if was := c.trouble.Swap(&err); err != nil && ctx.Err() == nil && (was == nil || *was == nil) {
		slog.Warn("waiting for the database", "error", err)
	}
	return nil
}

func (c *chores) writable(ctx context.Context) error {
	var readOnly bool
	err := c.pool.QueryRow(ctx, `select current_setting('transaction_read_only')::boolean`).Scan(&readOnly)
	if readOnly {
		c.pool.Reset() // after a failover, new connections may lead to the primary
		return errors.New("the database is read-only")
	}
	return err
}

func (c *chores) watch(ctx context.Context) error {
	for pace.Sleep(ctx, checkEvery, nil) {
		if err := c.check(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *chores) cleanUp(ctx context.Context) error {
	for {
		if _, err := c.service.Cleanup(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("removing old idempotency keys", "error", err)
		}
		if !pace.Sleep(ctx, cleanUpEvery, nil) {
			return nil
		}
	}
}
