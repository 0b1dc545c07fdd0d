// Command watermill is peer A: an inbox insert and the update, in one transaction per message.
package main

import (
	"context"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/bench/contenders/peer"
)

func main() { peer.Main(run) }

func run(ctx context.Context, settings peer.Settings, pool *pgxpool.Pool) error {
	config := kafka.DefaultSaramaSubscriberConfig()
	config.Version = sarama.V3_6_0_0 // Watermill's default is older than Kafka 4 accepts
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.ChannelBufferSize = 4096

	logger := watermill.NewStdLogger(false, false)
	subscriber, err := kafka.NewSubscriber(kafka.SubscriberConfig{
		Brokers:               settings.Brokers,
		ConsumerGroup:         settings.Group(),
		Unmarshaler:           kafka.DefaultMarshaler{},
		OverwriteSaramaConfig: config,
	}, logger)
	if err != nil {
		return err
	}
	router, err := message.NewRouter(message.RouterConfig{}, logger)
	if err != nil {
		return err
	}
	// The router runs one message of each partition at a time.
	router.AddConsumerHandler("stock", settings.Topic, subscriber, func(m *message.Message) error {
		return apply(ctx, pool, m.Payload)
	})
	return router.Run(ctx)
}

func apply(ctx context.Context, pool *pgxpool.Pool, value []byte) error {
	var e peer.Event
	if err := e.Decode(value); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		inserted, err := tx.Exec(ctx, `insert into inbox values ($1) on conflict do nothing`, e.ID)
		if err != nil || inserted.RowsAffected() == 0 {
			return err
		}
		sql, args := e.Statement()
		_, err = tx.Exec(ctx, sql, args...)
		return err
	})
}
