package trial

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/components/forwarder"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/bench/internal/servers"
	"github.com/holdfast/holdfast/outbox"
)

// The relays.
var (
	Relay     = Contender{Name: "relay", Title: "Holdfast: relay", Holdfast: true, program: programs + "relay", backlog: fillOutbox}
	Forwarder = Contender{Name: "forwarder", Title: "Watermill: SQL forwarder", program: programs + "forwarder", backlog: fillForwarder}
)

// backlogWriter stores records through a relay's own library.
type backlogWriter func(context.Context, *pgxpool.Pool, iter.Seq[*kgo.Record]) error

const relayInterval = 20 * time.Millisecond // bounds the error of a timing's end

// relay times a relay from its launch until its backlog is all on the topic.
func (r *Runner) relay(ctx context.Context, t Trial) (Sample, error) {
	db, err := r.servers.NewDatabase(ctx, "")
	if err != nil {
		return nil, err
	}
	x := &run{Runner: r, Trial: t, topic: db.Name, db: db, stopProxy: func() {}}
	defer x.close()
	if err := r.servers.Kafka.CreateTopic(ctx, x.topic, servers.Partitions, nil); err != nil {
		return nil, err
	}
	defer r.servers.Kafka.DeleteTopic(ctx, x.topic) //nolint:errcheck // at worst it stays until the broker ends
	if err := t.Contender.backlog(ctx, db.Pool, t.Workload.Records(x.topic)); err != nil {
		return nil, err
	}
	if _, err := db.Pool.Exec(ctx, "analyze; checkpoint"); err != nil {
		return nil, err
	}

	before, err := x.counters(ctx)
	if err != nil {
		return nil, err
	}
	if err := x.launch(ctx); err != nil {
		return nil, err
	}
	want, got := t.Workload.History.Count, 0
	ended, err := x.await(ctx, "its last message", relayInterval, func() (bool, error) {
		ends, err := r.servers.Kafka.Admin.ListEndOffsets(ctx, x.topic)
		got = 0
		ends.Each(func(end kadm.ListedOffset) { got += int(max(end.Offset, 0)) })
		return got >= want, err
	})
	if err != nil {
		return nil, err
	}
	if got != want {
		return nil, fmt.Errorf("the topic has %d records, but should have %d", got, want)
	}
	return x.drained(ctx, before, want, want, ended.Sub(x.launched))
}

func fillOutbox(ctx context.Context, pool *pgxpool.Pool, records iter.Seq[*kgo.Record]) error {
	if err := outbox.Migrate(ctx, pool); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		for r := range records {
			if _, err := outbox.Send(ctx, tx, outbox.Message{Topic: r.Topic, Key: string(r.Key), Value: r.Value}); err != nil {
				return err
			}
		}
		return nil
	})
}

// fillForwarder commits each message alone: the forwarder's index is by transaction.
func fillForwarder(_ context.Context, pool *pgxpool.Pool, records iter.Seq[*kgo.Record]) error {
	table, err := sql.NewPublisher(sql.BeginnerFromPgx(pool),
		sql.PublisherConfig{SchemaAdapter: sql.DefaultPostgreSQLSchema{}, AutoInitializeSchema: true}, watermill.NopLogger{})
	if err != nil {
		return err
	}
	publisher := forwarder.NewPublisher(table, forwarder.PublisherConfig{})
	for r := range records {
		m := message.NewMessage(watermill.NewUUID(), r.Value)
		m.Metadata.Set("key", string(r.Key))
		if err := publisher.Publish(r.Topic, m); err != nil {
			return err
		}
	}
	return nil
}
