package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/stockapi"
)

const (
	projector  = "stock-projector" // the program, and its group
	topic      = "stock.events"
	partitions = 6

	// Shorter than the defaults, so that a brief fault outlasts them.
	sessionTimeout = 1500 * time.Millisecond
	handlerTimeout = 2 * time.Second
)

// stage is the deployment under test, and what is known of it.
type stage struct {
	server    *postgres.Server
	db        postgres.Database
	pool      *pgxpool.Pool
	broker    *kafka.Broker
	binaries  *process.Binaries
	instances []*instance

	model   *model
	checker *checker
	logs    string // a directory
	closers []func()
}

func (s *stage) onClose(closer func()) { s.closers = append(s.closers, closer) }

func (s *stage) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

// open starts everything. The caller closes the stage, after an error too.
func (s *stage) open(ctx context.Context) (err error) {
	if s.binaries, err = process.Build(ctx, projector, stockapi.Program); err != nil {
		return err
	}
	s.onClose(s.binaries.Close)
	if s.server, err = postgres.New(ctx, postgres.Options{Fsync: true}); err != nil {
		return err
	}
	s.onClose(s.server.Close)
	if s.db, err = s.server.NewDatabase(ctx); err != nil {
		return err
	}
	if s.pool, err = s.db.Pool(ctx); err != nil {
		return err
	}
	s.onClose(s.pool.Close)
	if s.broker, err = kafka.New(ctx, kafka.Options{Kind: kafka.Apache}); err != nil {
		return err
	}
	s.onClose(s.broker.Close)
	if err := s.broker.CreateTopic(ctx, topic, partitions, nil); err != nil {
		return err
	}
	return s.addProjectors()
}

// addProjectors starts two static members and a dynamic one.
func (s *stage) addProjectors() error {
	for n, staticID := range []string{"first", "second", ""} {
		env := process.Env{
			"KAFKA_SESSION_TIMEOUT":    sessionTimeout.String(),
			"HOLDFAST_HANDLER_TIMEOUT": handlerTimeout.String(),
			"HOLDFAST_RETRY_BACKOFF":   "1h", // a charged attempt stays in sight
		}
		if staticID != "" {
			env["KAFKA_INSTANCE_ID"] = staticID
		}
		if err := s.addInstance(fmt.Sprint("projector-", n+1), projector, env); err != nil {
			return err
		}
	}
	return nil
}
