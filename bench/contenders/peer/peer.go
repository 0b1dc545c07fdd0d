// Package peer holds what the Go peers share: settings, the event and its statement.
package peer

import (
	"context"
	"log"
	"os/signal"
	"syscall"

	"github.com/caarlos0/env/v11"
	"github.com/goccy/go-json"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Settings come from the environment, under Holdfast's names.
type Settings struct {
	DatabaseURL string   `env:"DATABASE_URL"`
	Brokers     []string `env:"KAFKA_BROKERS"`
	Topic       string   `env:"KAFKA_TOPICS"`
	GroupPrefix string   `env:"KAFKA_GROUP_PREFIX"`
	Partitions  int32    `env:"PARTITIONS"`
}

// Group is the peer's consumer group.
func (s Settings) Group() string { return s.GroupPrefix + "peer" }

// Main calls run with a pool of one connection a partition, and a context that SIGTERM ends.
func Main(run func(context.Context, Settings, *pgxpool.Pool) error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	settings, err := env.ParseAsWithOptions[Settings](env.Options{RequiredIfNoDef: true})
	if err != nil {
		log.Fatal(err)
	}
	config, err := pgxpool.ParseConfig(settings.DatabaseURL)
	if err != nil {
		log.Fatal("DATABASE_URL is not valid")
	}
	config.MinConns, config.MaxConns = settings.Partitions, settings.Partitions
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err == nil {
		err = run(ctx, settings, pool)
	}
	if err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

// Event has only the members that a peer needs.
type Event struct {
	ID      string  `json:"event_id"`
	Type    string  `json:"event_type"`
	Payload Payload `json:"payload"`
}

// Payload serves every type of stock event.
type Payload struct {
	StockID   string `json:"stock_id"`
	ProductID string `json:"product_id"`
	Count     int64  `json:"count"`
}

// Decode fills the event from a record's value.
func (e *Event) Decode(value []byte) error { return json.Unmarshal(value, e) }

// Delta is what the event adds to its stock.
func (e *Event) Delta() int64 {
	if e.Type == "stock.decreased" {
		return -e.Payload.Count
	}
	return e.Payload.Count
}

// Statement is the SQL that gives the event its effect.
func (e *Event) Statement() (sql string, args []any) {
	if e.Type == "stock.created" {
		return `insert into stock values ($1, $2, 0)`, []any{e.Payload.StockID, e.Payload.ProductID}
	}
	return `update stock set quantity = quantity + $2 where stock_id = $1`, []any{e.Payload.StockID, e.Delta()}
}
