package integration

import (
	"context"
	"log/slog"
	"sync"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

// embedded is a consumer that runs in the test's own process.
type embedded struct {
	*consumer.Consumer
	// wait returns what Run did. stop ends it first.
	wait, stop func() error
}

func (w *world) embed(r *handlers.Registry) embedded {
	w.t.Helper()
	c, err := consumer.New(r, consumer.Config{
		Pool: w.pool, Kafka: []kgo.Opt{kgo.SeedBrokers(w.broker.Addr)}, Topics: w.topics(), Group: w.group(r.Name()), Lanes: 2,
		Settings: inbox.Settings{Logger: slog.New(slog.DiscardHandler)},
	})
	require.NoError(w.t, err)
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*patience)
	done := make(chan error, 1)
	go func() { done <- c.Run(ctx) }()
	e := embedded{Consumer: c, wait: sync.OnceValue(func() error { return <-done })}
	e.stop = func() error {
		cancel()
		return e.wait()
	}
	w.t.Cleanup(func() { _ = e.stop() })
	return e
}
