package main

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/stack"
	"github.com/holdfast/holdfast/internal/testenv/stockapi"
)

// Each program's main consumer and group have the program's name.
const (
	approvalView   = "approval-view"
	stockProjector = "stock-projector"

	documentTopic = "document.events"
	stockTopic    = "stock.events"
	partitions    = 5
)

// stage is the servers, and the projector that is running on them.
type stage struct {
	stack.Stack
	binaries  *process.Binaries
	projector *process.Process
}

func (s *stage) open(ctx context.Context) (err error) {
	fmt.Println("Building the projectors.")
	if s.binaries, err = process.Build(ctx, approvalView, stockProjector, stockapi.Program); err != nil {
		return err
	}
	s.OnClose(s.binaries.Close)

	fmt.Println("Starting a temporary PostgreSQL (fetched once, if none is installed) and an in-process Kafka broker.")
	if err := s.StartServers(ctx, kafka.Options{Kind: kafka.Fake}); err != nil {
		return err
	}
	for _, topic := range []string{documentTopic, stockTopic, "approval.followups"} {
		if err := s.Broker.CreateTopic(ctx, topic, partitions, nil); err != nil {
			return err
		}
	}

	fmt.Println("Starting approval-view. Below, A2 is event number 2 of document A.")
	return s.start(approvalView)
}

func (s *stage) start(program string) (err error) {
	s.projector, err = s.binaries.Start(program, process.Env{
		"DATABASE_URL":  s.DB.URL,
		"KAFKA_BROKERS": s.Broker.Addr,
		"HTTP_ADDR":     "127.0.0.1:0",
		// So that nobody has to wait for a retry, or for a killed member to expire.
		"HOLDFAST_RETRY_BACKOFF": "200ms",
		"HOLDFAST_MAX_ATTEMPTS":  "100",
		"KAFKA_SESSION_TIMEOUT":  "4s",
	})
	if err == nil {
		s.OnClose(s.projector.Kill)
	}
	return err
}
