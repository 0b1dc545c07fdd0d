// Package relay sends the outbox's messages to Kafka.
//
// Any number of relays may run on one database. Each sends a key's messages from the
// oldest one that is still stored, never one without those before it, and deletes
// them once Kafka has acknowledged them. So a relay that is killed, or that freezes
// and wakes, can repeat messages, but can't lose one or change the order in which
// they first appear.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/metric"

	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/pace"
	"github.com/holdfast/holdfast/outbox"
)

const (
	defaultPollInterval = 250 * time.Millisecond
	pruneInterval       = time.Minute
	// maxBatches bounds memory, however many topics have a backlog.
	maxBatches = 16
)

// Config configures a relay. Pool and Kafka are required.
type Config struct {
	// Pool may have a single connection: none is held while Kafka is awaited.
	Pool *pgxpool.Pool
	// Kafka says how to reach the brokers, and may choose compression. The relay
	// sets acknowledgements, partitioning and batching itself.
	Kafka []kgo.Opt
	// PollInterval is how often to look for what other processes have written; 250 ms
	// by default. What this process writes is sent as it commits.
	PollInterval time.Duration
	// Logger is slog's default one if nil.
	Logger *slog.Logger
	// MeterProvider is OpenTelemetry's global one if nil.
	MeterProvider metric.MeterProvider
}

// Relay sends one database's outbox.
type Relay struct {
	config  Config
	queue   *outboxdb.Queue
	health  health
	metrics *metrics
	batches chan struct{} // a place for each batch in memory

	mu      sync.Mutex
	stopped bool
	topics  map[string]pace.Signal // wakes each topic's sender
	senders sync.WaitGroup
}

// New checks the configuration. It connects to nothing.
func New(config Config) (*Relay, error) {
	switch {
	case config.Pool == nil || len(config.Kafka) == 0:
		return nil, errors.New("relay: Config.Pool and Config.Kafka are required")
	case config.PollInterval < 0:
		return nil, errors.New("relay: Config.PollInterval is negative")
	}
	config.Kafka = slices.Clone(config.Kafka)
	if err := checkOptions(config.Kafka); err != nil {
		return nil, fmt.Errorf("relay: Config.Kafka: %w", err)
	}
	config.PollInterval = cmp.Or(config.PollInterval, defaultPollInterval)
	config.Logger = cmp.Or(config.Logger, slog.Default()).With("component", "relay")
	metrics, err := newMetrics(config.MeterProvider)
	return &Relay{
		config: config, queue: outboxdb.NewQueue(config.Pool), metrics: metrics,
		health:  health{log: config.Logger, problems: map[string]error{database: errNotRunning}},
		batches: make(chan struct{}, maxBatches), topics: map[string]pace.Signal{},
	}, err
}

// Ready returns nil if the relay runs and can reach PostgreSQL and, when it last had
// to, Kafka. A refused message or a missing topic is no reason not to be ready:
// everything else is sent. Ready never blocks.
func (r *Relay) Ready() error { return r.health.check() }

// Run creates the outbox's tables if need be, and sends until ctx ends. Then it gives
// what is in flight a few seconds, and returns nil. It waits out trouble with
// PostgreSQL or Kafka. Call it once.
func (r *Relay) Run(ctx context.Context) error {
	defer r.health.stop()
	for backoff := (pace.Backoff{}); ; {
		err := outbox.Migrate(ctx, r.config.Pool)
		if err == nil {
			break
		}
		r.health.set(ctx, database, err)
		if !backoff.Wait(ctx) {
			return nil
		}
	}
	gauges, err := r.metrics.observe(r.config.Pool)
	if err != nil {
		return err
	}
	defer gauges.Unregister() //nolint:errcheck // nothing is left to do about it
	defer r.stop()
	defer outboxdb.OnHint(func(topic string) { r.wake(ctx, topic) })()

	r.senders.Go(func() { r.prune(ctx) })
	for {
		topics, err := r.queue.Topics(ctx)
		r.health.set(ctx, database, err)
		for _, topic := range topics {
			r.wake(ctx, topic)
		}
		if !pace.Sleep(ctx, r.config.PollInterval, nil) {
			return nil
		}
	}
}

// wake has a topic's sender look for messages. Each topic has its own, so that
// trouble with one delays no other.
func (r *Relay) wake(ctx context.Context, topic string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return
	}
	if r.topics[topic] == nil {
		s := &sender{Relay: r, topic: topic, hint: pace.NewSignal()}
		r.topics[topic] = s.hint
		r.senders.Go(func() {
			s.run(ctx)
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.topics, topic) // the next poll makes up for a hint that this loses
		})
	}
	r.topics[topic].Raise()
}

func (r *Relay) stop() {
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.senders.Wait()
}

func (r *Relay) prune(ctx context.Context) {
	for pace.Sleep(ctx, pruneInterval, nil) {
		for more := true; more; {
			var err error
			if more, err = r.queue.Prune(ctx); err != nil && ctx.Err() == nil {
				r.config.Logger.Warn("could not remove spare rows of holdfast.outbox_line", "error", err)
			}
		}
	}
}
