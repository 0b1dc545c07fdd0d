// Package servers runs the benchmark's Kafka and PostgreSQL, or attaches to those of another invocation.
package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
)

var postgresOptions = postgres.Options{Fsync: true, Settings: map[string]string{
	"shared_buffers": "2GB",
	"wal_buffers":    "64MB",
	// No checkpoint falls inside a run, and WAL files are reused.
	"checkpoint_timeout": "30min",
	"max_wal_size":       "16GB",
	"min_wal_size":       "2GB",
	// A run ends at its last commit, which this lets us read afterwards.
	"track_commit_timestamp": "on",
	// Only the idle scenario counts statements.
	"shared_preload_libraries": "pg_stat_statements",
	"pg_stat_statements.track": "none",
}}

var kafkaOptions = kafka.Options{Kind: kafka.Apache, FullSpeed: true, Properties: map[string]string{
	// All of a contender's members get into the group's first generation, so no rebalance is timed.
	"group.initial.rebalance.delay.ms": "500",
}}

// address is what another invocation needs to attach.
type address struct {
	Owner       int // the servers' parent process
	KafkaAddr   string
	PostgresURL string
}

// Servers is one broker and one database server.
type Servers struct {
	Kafka *kafka.Broker

	address address
	admin   *pgxpool.Pool
	closers []func()
}

// Open attaches to the servers that Serve keeps, and starts its own if there are none.
func Open(ctx context.Context) (*Servers, error) {
	s := &Servers{}
	var err error
	if s.address, err = served(); err != nil {
		err = s.start(ctx)
	}
	if err == nil {
		err = s.connect(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Serve keeps servers, and the topics that invocations fill, until ctx ends.
func Serve(ctx context.Context) error {
	if other, err := served(); err == nil {
		return fmt.Errorf("process %d is serving already", other.Owner)
	}
	s, err := Open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	content, err := json.Marshal(s.address)
	if err != nil {
		return err
	}
	if err := os.WriteFile(addressFile, content, 0o600); err != nil { // it holds the password
		return err
	}
	fmt.Printf("Serving. To stop: kill %d\n", s.address.Owner)
	<-ctx.Done()
	return os.Remove(addressFile)
}

// addressFile lies in the working directory, so that checkouts don't share servers.
const addressFile = ".servers.json"

// served fails unless another invocation's servers are running.
func served() (address, error) {
	var a address
	content, err := os.ReadFile(addressFile)
	if err == nil {
		err = json.Unmarshal(content, &a)
	}
	if err == nil {
		err = syscall.Kill(a.Owner, 0) // only asks whether it exists
	}
	return a, err
}

func (s *Servers) start(ctx context.Context) error {
	server, err := postgres.New(ctx, postgresOptions)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, server.Close)
	db, err := server.NewDatabase(ctx)
	if err != nil {
		return err
	}
	broker, err := kafka.New(ctx, kafkaOptions)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, broker.Close)
	s.address = address{Owner: os.Getpid(), KafkaAddr: broker.Addr, PostgresURL: db.DirectURL}
	return nil
}

func (s *Servers) connect(ctx context.Context) error {
	s.Kafka = &kafka.Broker{Addr: s.address.KafkaAddr}
	client, err := s.Kafka.Client()
	if err != nil {
		return err
	}
	s.Kafka.Admin = kadm.NewClient(client)
	s.closers = append(s.closers, client.Close)

	if s.admin, err = pgxpool.New(ctx, s.address.PostgresURL); err != nil {
		return err
	}
	s.closers = append(s.closers, s.admin.Close)
	_, err = s.admin.Exec(ctx, `create extension if not exists pg_stat_statements`)
	return err
}

// Close disconnects, and ends the servers if Open started them.
func (s *Servers) Close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
