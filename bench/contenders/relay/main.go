// Command relay is Holdfast's relay, with its defaults.
package main

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/bench/contenders/peer"
	"github.com/holdfast/holdfast/outbox/relay"
)

func main() { peer.Main(run) }

func run(ctx context.Context, settings peer.Settings, pool *pgxpool.Pool) error {
	r, err := relay.New(relay.Config{Pool: pool, Kafka: []kgo.Opt{kgo.SeedBrokers(settings.Brokers...)}})
	if err != nil {
		return err
	}
	return r.Run(ctx)
}
