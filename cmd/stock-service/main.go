// Command stock-service takes commands on stocks over HTTP, runs each once, and relays
// their events to Kafka. docs/commands.md describes its API and its settings.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/cmd/cmdline"
	"github.com/holdfast/holdfast/examples/stockservice"
	"github.com/holdfast/holdfast/internal/serve"
	"github.com/holdfast/holdfast/internal/settings"
	"github.com/holdfast/holdfast/internal/telemetry"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/relay"
)

const (
	connections = 16
	// grace is what requests in flight get at shutdown. It outlasts a command's timeout.
	grace = 6 * time.Second
	// requestTimeout bounds the reading of a request.
	requestTimeout = 10 * time.Second
)

type environment struct {
	settings.Database
	settings.Kafka
	HTTPAddr     string        `env:"HTTP_ADDR"`
	Token        string        `env:"STOCK_TOKEN"`
	Capacity     int64         `env:"STOCK_CAPACITY"`
	Topic        string        `env:"STOCK_TOPIC"`
	ReadWait     time.Duration `env:"STOCK_READ_WAIT"`
	KeyRetention time.Duration `env:"STOCK_KEY_RETENTION"`
}

const about = `Takes commands on stocks over HTTP, runs each once, and relays their events to Kafka.

It needs DATABASE_URL and KAFKA_BROKERS, and STOCK_TOKEN unless HTTP_ADDR is a loopback address.`

func main() {
	cmdline.Parse("stock-service", about)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
	slog.Info("stopped")
}

func run(ctx context.Context) error {
	env, err := settings.Parse[environment]()
	if err != nil {
		return err
	}
	addr := cmp.Or(env.HTTPAddr, "127.0.0.1:8080")
	if env.Token == "" && !serve.IsLoopback(addr) {
		return fmt.Errorf("HTTP_ADDR is %q, which is not a loopback address, so STOCK_TOKEN must be set", addr)
	}
	if err := outbox.CheckTopic(env.Topic); env.Topic != "" && err != nil {
		return fmt.Errorf("STOCK_TOPIC: %w", err)
	}
	kafka, err := env.Options()
	if err != nil {
		return err
	}
	pool, err := env.Pool(context.WithoutCancel(ctx), connections)
	if err != nil {
		return err
	}
	defer func() { go pool.Close() }() // it would wait for connections that have gone silent
	sdk, err := telemetry.Start(ctx)
	if err != nil {
		return err
	}
	defer sdk.Close()

	service, err := stockservice.New(pool, stockservice.Config{
		Capacity: env.Capacity, Topic: env.Topic, ReadWait: env.ReadWait, KeyRetention: env.KeyRetention,
	})
	if err != nil {
		return err
	}
	sender, err := relay.New(relay.Config{Pool: pool, Kafka: kafka})
	if err != nil {
		return err
	}
	chores := &chores{service: service, pool: pool}
	mux := serve.Probes(chores.ready, sdk.Metrics)
	mux.Handle("/", otelhttp.NewHandler(readingInTime(guarded(env.Token, service.Handler())), "stock-service",
		otelhttp.WithServerName("stock-service"), otelhttp.WithPropagators(propagation.TraceContext{})))

	// Listening comes after the first try at the tables, so that no early request misses them.
	if err := chores.check(ctx); err != nil {
		return err
	}
	server, err := serve.Start(addr, mux)
	if err != nil {
		return err
	}
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return env.Verify(ctx) })
	running.Go(func() error { return chores.watch(ctx) })
	running.Go(func() error { return chores.cleanUp(ctx) })
	running.Go(func() error { return sender.Run(ctx) })
	running.Go(func() error { return shutDown(ctx, server) })
	return running.Wait()
}

// readingInTime keeps a client that stalls in its body from holding the request open.
func readingInTime(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(requestTimeout)) // fails on a closed connection
		}
		next.ServeHTTP(w, r)
	})
}

// shutDown waits for ctx to end, and then for the requests in flight. Their events
// stay in the outbox, for the next relay.
func shutDown(ctx context.Context, server *http.Server) error {
	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		slog.Warn("giving up on requests in flight", "after", grace)
	}
	return nil
}
