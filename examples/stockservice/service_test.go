package stockservice_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/examples/stockservice"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	api "github.com/holdfast/holdfast/internal/testenv/stockapi"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type rig struct {
	t       *testing.T
	pool    *pgxpool.Pool
	handler http.Handler
	client  api.Client
}

func newRig(t *testing.T, config stockservice.Config) *rig {
	r := &rig{t: t, pool: pgtest.Pool(t)}
	service, err := stockservice.New(r.pool, config)
	require.NoError(t, err)
	require.NoError(t, service.Migrate(t.Context()))
	r.handler = service.Handler()
	server := httptest.NewServer(r.handler)
	t.Cleanup(server.Close)
	r.client.Addr = server.Listener.Addr().String()
	return r
}

func (r *rig) send(request api.Request) api.Reply {
	r.t.Helper()
	reply, err := r.client.Try(r.t.Context(), request)
	assert.NoError(r.t, err)
	return reply
}

func (r *rig) refused(request api.Request, status int, code string) {
	r.t.Helper()
	reply := r.send(request)
	assert.Equal(r.t, status, reply.Status)
	assert.Equal(r.t, code, reply.Code)
}

// expectState takes the sum of all quantities and the number of events, as "sum | events".
func (r *rig) expectState(want string) {
	r.t.Helper()
	got, err := postgres.Query(r.t.Context(), r.pool, `select sum(quantity), (select count(*) from holdfast.outbox) from stock_service_stocks`)
	require.NoError(r.t, err)
	assert.Equal(r.t, []string{want}, got.Rows)
}

func TestLifeOfAStock(t *testing.T) {
	r := newRig(t, stockservice.Config{Capacity: 10})
	const id = "shelf 7/ü"
	r.refused(api.Change("early", id, 1), 404, "not_found")
	assert.Equal(t, api.Reply{Status: 201, Sequence: 1}, r.send(api.Create("1", id)))
	r.refused(api.Create("again", id), 409, "exists")
	assert.Equal(t, api.Reply{Status: 200, Quantity: 10, Sequence: 2}, r.send(api.Change("2", id, 10)))
	r.refused(api.Change("over", id, 1), 409, "over_capacity")
	r.refused(api.Change("overflow", id, math.MaxInt64), 409, "over_capacity")
	r.refused(api.Change("under", id, -11), 409, "insufficient_stock")
	assert.Equal(t, api.Reply{Status: 200, Quantity: 6, Sequence: 3}, r.send(api.Change("3", id, -4)))
	assert.Equal(t, api.Reply{Status: 200, Sequence: 4}, r.send(api.Delete("4", id)))
	r.refused(api.Delete("gone", id), 404, "not_found")
	assert.Equal(t, api.Reply{Status: 201, Sequence: 5}, r.send(api.Create("5", id)), "the sequence goes on")

	respelled := api.Change("2", id, 10)
	respelled.Body = "{\n\"count\":10 }"
	assert.Equal(t, api.Reply{Status: 200, Quantity: 10, Sequence: 2}, r.send(respelled))
	r.refused(api.Change("over", id, 1), 409, "over_capacity") // though it would fit now
	r.refused(api.Change("2", id, 9), 422, "idempotency_key_reused")
	r.refused(api.Change("2", id, -10), 422, "idempotency_key_reused")
	r.refused(api.Change("2", "other", 10), 422, "idempotency_key_reused")
	r.expectState("0 | 5")
}

func TestQuantityStaysWithinBoundsUnderConcurrentCommands(t *testing.T) {
	r := newRig(t, stockservice.Config{Capacity: 10})
	r.send(api.Create("create", "A"))
	for _, round := range []struct {
		by   int64
		want string
	}{{+3, "9 | 4"}, {-2, "1 | 8"}} {
		var clients sync.WaitGroup
		for i := range 40 {
			clients.Go(func() {
				reply := r.send(api.Change(fmt.Sprint(round.by, i/2), "A", round.by)) // each is sent twice
				assert.Contains(t, []int{200, 409}, reply.Status)
			})
		}
		clients.Wait()
		r.expectState(round.want)
	}
}

func TestBadRequestNamesItsCauseAndChangesNothing(t *testing.T) {
	r := newRig(t, stockservice.Config{})
	r.send(api.Create("create", "A"))
	post := func(path, body string) api.Request {
		return api.Request{Method: "POST", Path: path, Key: "key", Body: body}
	}
	const increase = "/stocks/A/increase"
	for _, c := range []struct {
		request api.Request
		status  int
		cause   string
	}{
		{api.Change("", "A", 1), 400, "Idempotency-Key"},
		{api.Change(strings.Repeat("k", 2000), "A", 1), 400, "Idempotency-Key"},
		{post(increase, ``), 400, "not valid JSON"},
		{post(increase, `{"count": 1} {}`), 400, "not valid JSON"},
		{post(increase, `{"count": 1, "count": 2}`), 400, "duplicate"},
		{post(increase, `[1]`), 400, "object"},
		{post(increase, `{"cuont": 1}`), 400, "cuont"},
		{post(increase, `{}`), 400, "count"},
		{post(increase, `{"count": -1}`), 400, "count"},
		{post(increase, `{"count": 1.5}`), 400, "count"},
		{post(increase, `{"count": 9223372036854775808}`), 400, "count"},
		{post(increase, strings.Repeat(" ", 20_000)+`{"count": 1}`), 413, "larger"},
		{post("/stocks/%00/increase", `{"count": 1}`), 400, "stock_id"},
		{post("/stocks", `{"stock_id": "B"}`), 400, "product_id"},
		{post("/stocks", `{"stock_id": 7, "product_id": "p"}`), 400, "stock_id"},
		{post("/stocks", `{"stock_id": "B", "product_id": "\u0000"}`), 400, "product_id"},
		{api.Create("key", strings.Repeat("x", 256)), 400, "stock_id"},
		{api.Read("A", -1), 400, "min_sequence"},
		{api.Request{Method: "GET", Path: "/stocks/A?min_sequence=2;"}, 400, "min_sequence"},
		{api.Request{Method: "GET", Path: "/stocks/A?min_sequence=1&min_sequence=2"}, 400, "min_sequence"},
		{post("/stocks/A", ``), 405, "DELETE"},
		{post("/other", ``), 404, "path"},
	} {
		reply := r.send(c.request)
		assert.Equal(t, c.status, reply.Status, c.cause)
		assert.Contains(t, reply.Detail, c.cause)
	}
	r.expectState("0 | 1")
	assert.Equal(t, 200, r.send(api.Change("key", "A", 1)).Status, "the key is still free")
}

func TestPassingFailureIsA503AndUsesNoKey(t *testing.T) {
	r := newRig(t, stockservice.Config{})
	rename := func(from, to string) {
		_, err := r.pool.Exec(t.Context(), "alter table holdfast."+from+" rename to "+to)
		require.NoError(t, err)
	}
	rename("outbox", "gone")
	r.refused(api.Create("key", "A"), 503, "unavailable")
	rename("gone", "outbox")
	assert.Equal(t, api.Reply{Status: 201, Sequence: 1}, r.send(api.Create("key", "A")))
}

func TestReadWithoutAProjector(t *testing.T) {
	r := newRig(t, stockservice.Config{ReadWait: 50 * time.Millisecond})
	r.refused(api.Read("A", 1), 503, "projection_behind")
	r.refused(api.Request{Method: "GET", Path: "/stocks/A"}, 503, "projection_behind")
}

func TestInstancesCreateTheTableAtOnce(t *testing.T) {
	pool := pgtest.Pool(t)
	service, err := stockservice.New(pool, stockservice.Config{})
	require.NoError(t, err)
	for range 20 {
		var instances sync.WaitGroup
		for range 4 {
			instances.Go(func() { assert.NoError(t, service.Migrate(t.Context())) })
		}
		instances.Wait()
		_, err := pool.Exec(t.Context(), `drop table stock_service_stocks`)
		require.NoError(t, err)
	}
}
