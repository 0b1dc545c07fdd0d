// Package consumer reads Kafka into an inbox. It spreads records over lanes by key,
// and moves a partition's offset only after every record before it is settled or
// stored by a committed PostgreSQL transaction.
//
// [Main] runs consumers as a program. [New] embeds one in another.
package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/pace"
	"github.com/holdfast/holdfast/internal/spec"
)

// Start says where to begin in a group that another program has committed offsets to.
type Start string

// The choices. Without one, such a consumer refuses to start.
const (
	// StartGroup goes on from the group's offsets.
	StartGroup Start = "group"
	// StartEarliest reads everything again.
	StartEarliest Start = "earliest"
)

// Config configures a consumer. Pool and Kafka are required.
type Config struct {
	// Pool should have room for Lanes + 2 connections; fewer only slow the consumer.
	Pool *pgxpool.Pool
	// Kafka has the client's options: at least kgo.SeedBrokers. Those on which the
	// guarantee rests are set after them.
	Kafka []kgo.Opt
	// Topics defaults to the registry's.
	Topics []string
	// Group defaults to the consumer's name.
	Group string
	// Start matters only in a group that has another program's offsets.
	Start Start
	// Lanes is the number of concurrent transactions. Default: one for each CPU, from 2 to 8.
	Lanes int
	// BufferBytes bounds the records that wait for the database. Default: 44 MiB.
	BufferBytes int
	// Settings has the retries, limits and logger.
	inbox.Settings
}

const defaultBufferBytes = 44 << 20

func defaultLanes() int { return min(max(runtime.GOMAXPROCS(0), 2), 8) }

// Consumer is one consumer in one process. Any number of processes may run it.
type Consumer struct {
	registry *handlers.Registry
	declared *spec.Consumer
	config   Config
	log      *slog.Logger
	health   health
}

// New checks a consumer's declaration and configuration. It connects to nothing.
func New(r *handlers.Registry, config Config) (*Consumer, error) {
	declared, err := spec.Of(r)
	if err != nil {
		return nil, err
	}
	if len(config.Topics) == 0 {
		config.Topics = declared.Topics
	}
	config.Group = cmp.Or(config.Group, r.Name())
	config.Lanes = cmp.Or(config.Lanes, defaultLanes())
	config.BufferBytes = cmp.Or(config.BufferBytes, defaultBufferBytes)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	switch {
	case config.Pool == nil || len(config.Kafka) == 0:
		err = errors.New("Config.Pool and Config.Kafka are required")
	case len(config.Topics) == 0:
		err = errors.New("it has no topic to read: set KAFKA_TOPICS")
	case config.Start != "" && config.Start != StartGroup && config.Start != StartEarliest:
		err = fmt.Errorf("HOLDFAST_START is %q, but must be group or earliest", config.Start)
	case config.Lanes < 0 || config.BufferBytes < 0:
		err = errors.New("Config.Lanes and Config.BufferBytes can't be negative")
	default:
		err = checkTopicNames(config.Topics)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %q: %w", r.Name(), err)
	}
	c := &Consumer{registry: r, declared: declared, config: config, log: config.Logger.With("consumer", r.Name())}
	c.health.log = c.log
	c.health.restart()
	return c, nil
}

// Ready returns nil while the consumer can work, and otherwise what it is waiting
// for. It answers from memory, so it is prompt whatever the database does.
func (c *Consumer) Ready() error {
	if err := c.health.check(); err != nil {
		return fmt.Errorf("%s: %w", c.registry.Name(), err)
	}
	return nil
}

// Run consumes until the context ends. It then finishes or rolls back what is in
// flight, commits its offsets, leaves its group and returns nil, within ten seconds.
//
// It waits out trouble with the database or the brokers. It returns an error only
// for what needs a person: a wrong login, another declared order, foreign offsets.
// Once a rebuild has replaced the consumer, it reads nothing more, and stays ready.
func (c *Consumer) Run(ctx context.Context) error {
	defer c.health.restart()
	defer c.reportReadiness()()
	var backoff pace.Backoff
	for connected := false; ; {
		s, err := c.open(ctx)
		if err == nil {
			connected = true
			c.health.set("start", nil)
			started := time.Now()
			if err = s.run(ctx); time.Since(started) > 10*time.Second {
				backoff.Reset()
			}
			c.health.restart()
		}
		switch code := fault.Code(err); {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, inbox.ErrRefused):
			return err
		case errors.Is(err, inbox.ErrReplaced):
			c.health.retire()
			pace.Sleep(ctx, 5*time.Second, nil) // only a restore of the database can bring it back
		case !connected && (code == "28000" || code == "28P01" || code == "3D000"): // the user, password or database
			return fmt.Errorf("DATABASE_URL was refused: %w", err)
		case s != nil:
			c.log.Warn("starting over from the resume points in PostgreSQL", "because", err)
		default:
			c.health.set("start", err)
		}
		if !backoff.Wait(ctx) {
			return nil
		}
	}
}
