// Package integration tests the real binaries from outside, through Kafka, PostgreSQL, the
// environment and signals alone. HOLDFAST_TEST_KAFKA=apache runs it on Apache Kafka.
package integration

import (
	"context"
	"errors"
	"flag"
	"log"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

const (
	stockProjector = "stock-projector"
	approvalView   = "approval-view"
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
	starting.Go(func() { binaries, buildErr = process.Build(ctx, stockProjector, approvalView) })
	starting.Go(func() { sharedServer, serverErr = postgres.New(ctx, postgres.Options{}) })
	starting.Go(func() {
		// Large enough for a record past Holdfast's own limit.
		properties := map[string]string{"message.max.bytes": "16777216"}
		sharedBroker, brokerErr = kafka.New(ctx, kafka.Options{Properties: properties})
	})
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
