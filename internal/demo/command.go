package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/stockapi"
)

func (s *stage) timedOutCommand(ctx context.Context) error {
	port, err := host.FreePort()
	if err != nil {
		return err
	}
	client := stockapi.Client{Addr: host.Addr(port)}
	service, err := s.binaries.Start(stockapi.Program,
		process.Env{"DATABASE_URL": s.DB.URL, "KAFKA_BROKERS": s.Broker.Addr, "HTTP_ADDR": client.Addr})
	if err != nil {
		return err
	}
	defer service.Kill()

	increase := stockapi.Change("order-17", "shelf", 5)
	ownState := s.show("the service's own table", `select stock_id, quantity from stock_service_stocks`, "shelf | 5")
	return perform(ctx,
		say("stock-service takes commands over HTTP, and stock-projector follows its events."),
		func(context.Context) error { return s.start(stockProjector) },
		call(client, stockapi.Create("new-shelf", "shelf"), stockapi.Reply{Status: 201, Sequence: 1}),
		s.timeOut(client, increase),
		say("The client can't know it, but the command has committed."),
		ownState,
		say("The retry has the same key. It gets the stored answer, and adds nothing."),
		call(client, increase, stockapi.Reply{Status: 200, Quantity: 5, Sequence: 2}),
		ownState,
		say("With the answer's sequence, the client reads its own write from the projection."),
		call(client, stockapi.Read("shelf", 2), stockapi.Reply{Status: 200, Quantity: 5}),
		service.Stop,
		func(ctx context.Context) error { return s.projector.Stop(ctx) },
	)
}

// timeOut sends a command while a lock keeps the service from answering.
func (s *stage) timeOut(client stockapi.Client, request stockapi.Request) step {
	return func(ctx context.Context) error {
		tx, err := s.Pool.Begin(ctx)
		if err != nil {
			return err
		}
		defer tx.Rollback(ctx)
		if _, err := tx.Exec(ctx, `lock table stock_service_stocks`); err != nil {
			return err
		}
		fmt.Println("   A lock makes the database slow.")
		printRequest(request)
		client.Timeout = time.Second
		if reply, err := client.Try(ctx, request); !os.IsTimeout(err) {
			return fmt.Errorf("the request should have timed out, but got %+v, %v", reply, err) //nolint:errorlint // err may be nil
		}
		fmt.Printf("     no answer within %s: the client gives up\n", client.Timeout)
		return nil
	}
}

// call sends a request, and requires the claimed reply.
func call(client stockapi.Client, request stockapi.Request, claimed stockapi.Reply) step {
	return func(ctx context.Context) error {
		printRequest(request)
		reply, _, err := stockapi.Insist(ctx, request, client)
		if err != nil {
			return err
		}
		if reply != claimed {
			return fmt.Errorf("the reply is %+v, but should be %+v", reply, claimed)
		}
		fmt.Printf("     %d, quantity %d", reply.Status, reply.Quantity)
		if reply.Sequence > 0 {
			fmt.Printf(", stock_sequence %d", reply.Sequence)
		}
		fmt.Println()
		return nil
	}
}

func printRequest(r stockapi.Request) {
	fmt.Printf("   http> %s %s", r.Method, r.Path)
	if r.Key != "" {
		fmt.Printf("  %s  Idempotency-Key: %s", r.Body, r.Key)
	}
	fmt.Println()
}
