package console

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers/stock"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/testenv/sample"
	"github.com/holdfast/holdfast/outbox"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const token = "a-token-for-the-tests"

var loopback = Access{Addr: "127.0.0.1:0"}

// rig is a console beside the stock projector, which is fed without Kafka.
type rig struct {
	*Console
	t      *testing.T
	inbox  *inbox.Inbox
	lane   *inbox.Lane
	offset int64
}

func newRig(t *testing.T, pool *pgxpool.Pool, access Access) *rig {
	t.Helper()
	console, err := New(pool, access)
	require.NoError(t, err)
	in, err := inbox.Open(t.Context(), pool, stock.Consumer(), inbox.Settings{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	lane, err := in.NewLane(t.Context())
	require.NoError(t, err)
	return &rig{Console: console, t: t, inbox: in, lane: lane}
}

// overdrawn parks A2, which takes more than there is, and holds A3 behind it.
var overdrawn = []sample.Event{sample.Created("A", 1), sample.Decreased("A", 2, 5), sample.Increased("A", 3, 7)}

func (r *rig) deliver(events ...sample.Event) {
	for _, e := range events {
		r.deliverBytes(e.JSON())
	}
}

func (r *rig) deliverBytes(value []byte) {
	r.offset++
	item, err := r.inbox.Decode(r.t.Context(), event.Record{Topic: "stock.events", Offset: r.offset, Value: value}, time.Now())
	require.NoError(r.t, err)
	r.process([]*inbox.Item{item})
}

// carryOut does what a running instance would do about an action.
func (r *rig) carryOut() {
	work, err := r.inbox.Due(r.t.Context())
	require.NoError(r.t, err)
	r.process(work.Items)
}

func (r *rig) process(items []*inbox.Item) {
	for len(items) > 0 {
		result, err := r.lane.Process(r.t.Context(), items)
		require.NoError(r.t, err)
		items = append(items[result.Done:], result.Again...)
	}
	r.monitor.look(r.t.Context())
}

// refuseMessage leaves a message as the relay does when Kafka refuses it.
func (r *rig) refuseMessage(id, reason string) {
	ctx := r.t.Context()
	require.NoError(r.t, outbox.Migrate(ctx, r.pool))
	require.NoError(r.t, pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
		_, err := outbox.Send(ctx, tx, outbox.Message{ID: id, Topic: "followups", Key: id, Value: []byte("{}")})
		return err
	}))
	_, err := r.pool.Exec(ctx, `update holdfast.outbox set state = 'refused', reason = $2, refused_at = now() where id = $1`, id, reason)
	require.NoError(r.t, err)
	r.monitor.look(ctx)
}

func (r *rig) rows(sql string) []string {
	result, err := postgres.Query(r.t.Context(), r.pool, sql)
	require.NoError(r.t, err)
	return result.Rows
}

// newRequest is a GET without a body, and a POST with one.
func newRequest(ctx context.Context, path, body string) *http.Request {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	return httptest.NewRequestWithContext(ctx, method, "http://localhost:8090"+path, strings.NewReader(body))
}

func (c *Console) record(request *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	c.handler().ServeHTTP(response, request)
	return response
}

func call[T any](t *testing.T, c *Console, path, body string, status int) (answer T) {
	t.Helper()
	response := c.record(newRequest(t.Context(), path, body))
	require.Equal(t, status, response.Code, response.Body.String())
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &answer))
	return answer
}
