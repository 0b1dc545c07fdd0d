package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

const lanes = 2

// service is what the program had before it had a consumer.
type service struct {
	pool    *pgxpool.Pool
	log     *slog.Logger
	meters  metric.MeterProvider
	tracers trace.TracerProvider
}

type booked struct{ Cents int64 }

// book writes through tx alone. A write through the pool, or through a database/sql
// handle, would stay when the event is rolled back, and be repeated when it runs again.
func book(ctx context.Context, tx *handlers.Tx, e handlers.Event[booked]) error {
	_, err := tx.Exec(ctx, `
		insert into balances as b values ($1, $2)
		on conflict (account) do update set cents = b.cents + excluded.cents`, e.Key, e.Payload.Cents)
	return err
}

func (s service) serve(ctx context.Context, addr string) error {
	r := handlers.New("balances", handlers.Contiguous, event.JSON{Sequence: "payload.number"})
	handlers.On(r, "account.booked", 1, book)
	balances, err := consumer.New(r, consumer.Config{
		Pool:     s.pool,
		Kafka:    []kgo.Opt{kgo.SeedBrokers(strings.Split(os.Getenv("KAFKA_BROKERS"), ",")...)},
		Topics:   strings.Split(os.Getenv("KAFKA_TOPICS"), ","),
		Group:    os.Getenv("KAFKA_GROUP"),
		Lanes:    lanes,
		Settings: inbox.Settings{Logger: s.log, MeterProvider: s.meters, TracerProvider: s.tracers},
	})
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /accounts/{account}", s.getBalance)
	mux.Handle("GET /metrics", promhttp.Handler())
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		if err := balances.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Addr: addr, Handler: mux, ReadHeaderTimeout: 5 * time.Second}

	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return balances.Run(ctx) })
	running.Go(func() error {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	running.Go(func() error {
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		return server.Shutdown(ctx)
	})
	return running.Wait()
}

func (s service) getBalance(w http.ResponseWriter, r *http.Request) {
	var cents int64
	err := s.pool.QueryRow(r.Context(), `select cents from balances where account = $1`, r.PathValue("account")).Scan(&cents)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		http.NotFound(w, r)
	case err != nil:
		s.log.Error("reading a balance", "error", err)
		w.WriteHeader(http.StatusInternalServerError)
	default:
		fmt.Fprintln(w, cents)
	}
}
