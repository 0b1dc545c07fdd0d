package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/holdfast/holdfast/bench/internal/servers"
	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/stockapi"
)

const (
	projector = "stock-projector"
	// The broker's JIT compiler needs this many commands before its times settle.
	warmUp = 1000
	// rest lets everything go idle before each measured command.
	rest = 30 * time.Millisecond
)

// compareLatency follows single commands over HTTP, through the shipped programs.
func compareLatency(ctx context.Context, s *servers.Servers, f flags) error {
	binaries, err := process.Build(ctx, stockapi.Program, projector)
	if err != nil {
		return err
	}
	defer binaries.Close()
	db, err := s.NewDatabase(ctx, "select")
	if err != nil {
		return err
	}
	defer db.Drop()
	topic := db.Name
	if err := s.Kafka.CreateTopic(ctx, topic, servers.Partitions, nil); err != nil {
		return err
	}
	port, err := host.FreePort()
	if err != nil {
		return err
	}
	client := stockapi.Client{Addr: host.Addr(port)}
	for program, addr := range map[string]string{stockapi.Program: client.Addr, projector: host.Addr(0)} {
		running, err := binaries.Start(program, process.Env{
			"DATABASE_URL": db.URL.String(), "KAFKA_BROKERS": s.Kafka.Addr, "HTTP_ADDR": addr,
			"KAFKA_TOPICS": topic, "STOCK_TOPIC": topic, "KAFKA_GROUP_PREFIX": topic + ".",
		})
		if err != nil {
			return err
		}
		defer running.Kill()
	}

	var answered, readable []float64
	for n := range warmUp + f.samples {
		request := stockapi.Change(fmt.Sprint(n), "A", 1)
		if n == 0 {
			request = stockapi.Create("create", "A")
		}
		if n >= warmUp {
			time.Sleep(rest)
		}
		own, whole, err := follow(ctx, client, request)
		if err != nil {
			return err
		}
		answered, readable = append(answered, own.Seconds()*1000), append(readable, whole.Seconds()*1000)
	}
	answered, readable = answered[warmUp:], readable[warmUp:]
	fmt.Printf("\n%d commands over HTTP, each after %s of rest.\n\n", f.samples, rest)
	fmt.Println("| From the request until | Median ms | p99 ms | Median, in commands |\n| --- | --- | --- | --- |")
	row := func(title string, ms []float64) {
		fmt.Printf("| %s | %.2f | %.2f | %.1f |\n", title, quantile(ms, 0.5), quantile(ms, 0.99), quantile(ms, 0.5)/quantile(answered, 0.5))
	}
	row("its answer", answered)
	row("the projection has been read", readable)
	return nil
}

// follow sends a command and reads its effect. Both times count from the command's start.
func follow(ctx context.Context, client stockapi.Client, request stockapi.Request) (own, whole time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	began := time.Now()
	answer, _, err := stockapi.Insist(ctx, request, client)
	if err != nil {
		return 0, 0, err
	}
	own = time.Since(began)
	read, _, err := stockapi.Insist(ctx, stockapi.Read("A", answer.Sequence), client)
	if err == nil && (answer.Sequence == 0 || read.Status != http.StatusOK || read.Quantity != answer.Quantity) {
		err = fmt.Errorf("the command answered %+v, but the projection %+v", answer, read)
	}
	return own, time.Since(began), err
}
