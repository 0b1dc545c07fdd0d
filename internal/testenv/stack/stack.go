// Package stack starts the servers that the demo and the chaos run both need.
package stack

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
)

// Stack is a database with fsync on, and a broker.
type Stack struct {
	Server  *postgres.Server
	DB      postgres.Database
	Pool    *pgxpool.Pool
	Broker  *kafka.Broker
	closers []func()
}

// StartServers starts them. The caller closes the stack, after an error too.
func (s *Stack) StartServers(ctx context.Context, broker kafka.Options) (err error) {
	if s.Server, err = postgres.New(ctx, postgres.Options{Fsync: true}); err != nil {
		return err
	}
	s.OnClose(s.Server.Close)
	if s.DB, err = s.Server.NewDatabase(ctx); err != nil {
		return err
	}
	if s.Pool, err = s.DB.Pool(ctx); err != nil {
		return err
	}
	s.OnClose(s.Pool.Close)
	if s.Broker, err = kafka.New(ctx, broker); err != nil {
		return err
	}
	s.OnClose(s.Broker.Close)
	return nil
}

// OnClose adds something for Close to end.
func (s *Stack) OnClose(closer func()) { s.closers = append(s.closers, closer) }

// Close ends everything, the latest first.
func (s *Stack) Close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
