package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/migrate"
	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/serve"
	"github.com/holdfast/holdfast/internal/settings"
	"github.com/holdfast/holdfast/internal/spec"
	"github.com/holdfast/holdfast/internal/telemetry"
	"github.com/holdfast/holdfast/outbox/relay"
)

// environment is what Main reads. docs/settings.md describes it.
type environment struct {
	settings.Database
	settings.Kafka
	Topics         settings.List  `env:"KAFKA_TOPICS"`
	GroupPrefix    string         `env:"KAFKA_GROUP_PREFIX"`
	SessionTimeout time.Duration  `env:"KAFKA_SESSION_TIMEOUT"`
	InstanceID     string         `env:"KAFKA_INSTANCE_ID"`
	MaxAttempts    int            `env:"HOLDFAST_MAX_ATTEMPTS"`
	RetryBackoff   time.Duration  `env:"HOLDFAST_RETRY_BACKOFF"`
	HandlerTimeout time.Duration  `env:"HOLDFAST_HANDLER_TIMEOUT"`
	IgnoreTypes    settings.List  `env:"HOLDFAST_IGNORE_TYPES"`
	Retention      time.Duration  `env:"HOLDFAST_INBOX_RETENTION"`
	Start          string         `env:"HOLDFAST_START"`
	Lanes          int            `env:"HOLDFAST_LANES"`
	BufferBytes    int            `env:"HOLDFAST_BUFFER_BYTES"`
	MaxRecordBytes int            `env:"HOLDFAST_MAX_RECORD_BYTES"`
	MaxNameBytes   int            `env:"HOLDFAST_MAX_NAME_BYTES"`
	MaxDepth       int            `env:"HOLDFAST_MAX_DEPTH"`
	TimeZone       *time.Location `env:"HOLDFAST_TIME_ZONE"`
	HTTPAddr       string         `env:"HTTP_ADDR"`
}

// config returns what all of a process's consumers have in common.
func (e environment) config(consumers int) (Config, error) {
	kafka, err := e.Options()
	if e.SessionTimeout > 0 {
		kafka = append(kafka, kgo.SessionTimeout(e.SessionTimeout), kgo.HeartbeatInterval(min(e.SessionTimeout/4, time.Second)))
		if e.SessionTimeout < 100*time.Millisecond {
			err = fmt.Errorf("KAFKA_SESSION_TIMEOUT is %s, but must be at least 100ms, and brokers usually ask for 6s", e.SessionTimeout)
		}
	}
	if e.InstanceID != "" {
		kafka = append(kafka, kgo.InstanceID(e.InstanceID))
	}
	return Config{
		Kafka: kafka, Topics: e.Topics, Start: Start(strings.ToLower(e.Start)), Lanes: cmp.Or(e.Lanes, defaultLanes()),
		BufferBytes: max(cmp.Or(e.BufferBytes, defaultBufferBytes)/consumers, 1),
		Settings: inbox.Settings{
			MaxAttempts: e.MaxAttempts, RetryBackoff: e.RetryBackoff, HandlerTimeout: e.HandlerTimeout,
			IgnoreTypes: e.IgnoreTypes, Retention: e.Retention,
			Records: event.Settings{MaxRecordBytes: e.MaxRecordBytes, MaxNameBytes: e.MaxNameBytes, MaxDepth: e.MaxDepth, TimeZone: e.TimeZone},
		},
	}, err
}

// Main runs consumers as a program. It reads its settings from the environment,
// serves /healthz, /readyz and /metrics, logs through slog, and returns nil within ten
// seconds of SIGTERM or SIGINT. If a consumer uses the outbox, it also runs a relay.
func Main(registries ...*handlers.Registry) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	env, err := settings.Parse[environment]()
	if err != nil {
		return err
	}
	if len(registries) == 0 {
		return errors.New("there is no consumer to run")
	}
	config, err := env.config(len(registries))
	if err != nil {
		return err
	}
	if config.Pool, err = env.Pool(context.WithoutCancel(ctx), len(registries)*(config.Lanes+2)); err != nil {
		return err
	}
	defer func() { go config.Pool.Close() }() // it would wait for connections that have gone silent

	sdk, err := telemetry.Start(ctx)
	if err != nil {
		return err
	}
	defer sdk.Close()
	config.MeterProvider, config.TracerProvider, config.SampleEvent = sdk.MeterProvider, sdk.EventTracers, sdk.SampleEvent

	var parts []part
	for _, r := range registries {
		config.Group = env.GroupPrefix + r.Name()
		c, err := New(r, config)
		if err != nil {
			return err
		}
		parts = append(parts, c)
	}
	if slices.ContainsFunc(registries, usesOutbox) {
		sender, err := relay.New(relay.Config{Pool: config.Pool, Kafka: config.Kafka, MeterProvider: config.MeterProvider})
		if err != nil {
			return err
		}
		parts = append(parts, sender)
	}
	server, err := serve.Start(env.HTTPAddr, serve.Probes(func() error { return allReady(parts) }, sdk.Metrics))
	if err != nil {
		return err
	}
	defer server.Close()

	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return env.Verify(ctx) })
	for _, p := range parts {
		running.Go(func() error { return p.Run(ctx) })
	}
	if err := running.Wait(); err != nil {
		return err
	}
	slog.Info("stopped")
	return nil
}

// part is a consumer or the relay.
type part interface {
	Run(context.Context) error
	Ready() error
}

// usesOutbox reports whether outbox.Use was called on the registry.
func usesOutbox(r *handlers.Registry) bool {
	declared, err := spec.Of(r)
	return err == nil && slices.ContainsFunc(declared.Migrations, func(set migrate.Set) bool {
		return set.Component == outboxdb.Schema.Component
	})
}

func allReady(parts []part) error {
	var problems []error
	for _, p := range parts {
		problems = append(problems, p.Ready())
	}
	return errors.Join(problems...)
}
