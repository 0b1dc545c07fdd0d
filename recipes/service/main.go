// Command service embeds a consumer in a service that has its own pool, logger, telemetry,
// HTTP server and migration tool. With -migrate-for ROLE it migrates instead of serving.
package main

import (
	"cmp"
	"context"
	"flag"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/trace"
)

func main() {
	role := flag.String("migrate-for", "", "migrate, and grant this role what it needs to serve")
	flag.Parse()
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil)).With("service", "accounts")
	if err := run(log, *role); err != nil {
		log.Error(err.Error())
		os.Exit(1)
	}
}

func run(log *slog.Logger, migrateFor string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	config, err := pgxpool.ParseConfig(os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	config.MaxConns = lanes + 2 + 4 // the consumer's share, and the requests'
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer pool.Close()
	if migrateFor != "" {
		return migrate(ctx, pool, migrateFor)
	}

	metrics, err := prometheus.New()
	if err != nil {
		return err
	}
	spans, err := otlptracehttp.New(ctx)
	if err != nil {
		return err
	}
	tracers := trace.NewTracerProvider(trace.WithBatcher(spans))
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if err := tracers.Shutdown(ctx); err != nil {
			log.Warn("spans were lost", "error", err)
		}
	}()

	s := service{pool: pool, log: log, meters: metric.NewMeterProvider(metric.WithReader(metrics)), tracers: tracers}
	return s.serve(ctx, cmp.Or(os.Getenv("HTTP_ADDR"), "127.0.0.1:8080"))
}
