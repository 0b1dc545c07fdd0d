package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox/inboxtest"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func TestTheServiceKeepsItsOwnParts(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	var traced atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if spans, _ := io.ReadAll(r.Body); bytes.Contains(spans, []byte("process "+w.Topic)) {
			traced.Store(true)
		}
	}))
	t.Cleanup(collector.Close)
	w.FixHTTPAddr()
	program := w.Start(testenv.Env{
		"DATABASE_URL": w.NewRole(), "KAFKA_GROUP": w.Group("balances"), "OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL,
	})

	// Its role may not create the schema, so it waits for the owner.
	w.ExpectHTTP("/ready", http.StatusServiceUnavailable, "permission denied")
	for range 2 {
		require.Zero(t, w.Start(nil, "-migrate-for", w.Name).Wait())
	}
	w.ExpectHTTP("/ready", http.StatusOK, "")

	history := testenv.Bookings("A", 1, 3)
	w.Send(history[2], history[0], history[0], history[1], testenv.Record("B", "not JSON"))
	w.Drain("balances")
	w.ExpectHTTP("/accounts/A", http.StatusOK, `^30\n$`)
	w.ExpectHTTP("/metrics", http.StatusOK, `holdfast_events_total\{.*outcome="applied".*\} 3\n`)
	w.ExpectHTTP("/metrics", http.StatusOK, `holdfast_unsettled\{.*reason="malformed".*\} 1\n`)

	program.Stop()
	assert.True(t, traced.Load(), "the service's tracer got no span of an event")
	assert.Contains(t, program.Logs(), "malformed")
	for line := range strings.Lines(program.Logs()) {
		assert.Contains(t, line, `"service":"accounts"`)
	}
}

func TestADatabaseSQLHandleIsOutsideTheGuarantee(t *testing.T) {
	t.Parallel()
	var handle *sql.DB
	kit := inboxtest.New(t, inboxtest.Config{
		ServerURL: testenv.ServerURL(t),
		Schema:    `create table writes (through text)`,
		Consumer: func() *handlers.Registry {
			r := handlers.New("writer", handlers.Independent, event.JSON{})
			handlers.On(r, "write", 1, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[struct{}]) error {
				tx.Queue(`insert into writes values ('tx')`)
				if _, err := handle.ExecContext(ctx, `insert into writes values ('handle')`); err != nil {
					return err
				}
				if e.Attempt == 1 {
					return errors.New("the first attempt fails")
				}
				return nil
			})
			return r
		},
	})
	handle = stdlib.OpenDBFromPool(kit.Pool)
	defer handle.Close()

	kit.Deliver(inboxtest.JSON(`{"event_id": "1", "event_type": "write", "payload": {}}`)...)
	kit.Retry()
	assert.Equal(t, []string{"handle", "handle", "tx"}, kit.Rows(`select * from writes order by 1`))
}
