package main

import (
	"context"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/stack"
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
	stack.Stack
	binaries  *process.Binaries
	instances []*instance

	model   *model
	checker *checker
	logs    string // a directory
}

// open starts everything. The caller closes the stage, after an error too.
func (s *stage) open(ctx context.Context) (err error) {
	if s.binaries, err = process.Build(ctx, projector, stockapi.Program); err != nil {
		return err
	}
	s.OnClose(s.binaries.Close)
	if err := s.StartServers(ctx, kafka.Options{Kind: kafka.Apache}); err != nil {
		return err
	}
	if err := s.Broker.CreateTopic(ctx, topic, partitions, nil); err != nil {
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
