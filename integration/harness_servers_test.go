// Package integration tests the real binaries from outside, through Kafka, PostgreSQL, the
// environment and signals alone. HOLDFAST_TEST_KAFKA=apache runs it on Apache Kafka.
package integration

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/stockapi"
)

const (
	stockProjector = "stock-projector"
	approvalView   = "approval-view"
	operatorTool   = "holdfast"
	killer         = "killer"
)

// Tests share these, each with a database, topics and groups of its own. A test that breaks a
// server starts its own, and calls newWorldOn.
var (
	binaries     *process.Binaries
	sharedServer *postgres.Server
	sharedBroker *kafka.Broker
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them fit than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	flag.Parse()

	ctx := context.Background()
	var buildErr, serverErr, brokerErr error
	var starting sync.WaitGroup
	starting.Go(func() {
		binaries, buildErr = process.Build(ctx, stockProjector, approvalView, operatorTool, stockapi.Program, "./testdata/"+killer)
	})
	starting.Go(func() { sharedServer, serverErr = openServer(ctx) })
	starting.Go(func() { sharedBroker, brokerErr = openBroker(ctx) })
	starting.Wait()
	if buildErr == nil {
		defer binaries.Close()
	}
	if serverErr == nil {
		defer sharedServer.Close()
	}
	if brokerErr == nil {
		defer sharedBroker.Close()
	}
	if err := errors.Join(buildErr, serverErr, brokerErr); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// The addresses, if any, are those of the containers of make test-containers.

func openServer(ctx context.Context) (*postgres.Server, error) {
	if addr := os.Getenv("HOLDFAST_TEST_POSTGRES_ADDR"); addr != "" {
		return postgres.Attach(addr, os.Getenv("HOLDFAST_TEST_POSTGRES_PASSWORD"))
	}
	return postgres.New(ctx, postgres.Options{})
}

func openBroker(ctx context.Context) (*kafka.Broker, error) {
	if addr := os.Getenv("HOLDFAST_TEST_KAFKA_ADDR"); addr != "" {
		return kafka.Attach(ctx, addr)
	}
	return kafka.New(ctx, kafka.Options{Properties: map[string]string{
		"message.max.bytes":      "16777216", // large enough for a record past Holdfast's own limit
		"log.cleaner.backoff.ms": "1000",
	}})
}
