package integration

import (
	"context"
	"io"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/stockapi"
)

// service returns the same world, with stock-service as its program, and a client for that.
func (w *world) service() (*world, stockapi.Client) {
	port, err := host.FreePort()
	require.NoError(w.t, err)
	service := *w
	service.program = stockapi.Program
	service.env = process.Env{
		"DATABASE_URL": w.db.URL, "KAFKA_BROKERS": w.broker.Addr, "HTTP_ADDR": host.Addr(port),
		"STOCK_TOPIC": w.topic, "STOCK_READ_WAIT": "300ms",
	}
	return &service, stockapi.Client{Addr: host.Addr(port)}
}

func (w *world) insist(client stockapi.Client, request stockapi.Request) stockapi.Reply {
	w.t.Helper()
	reply, _, err := stockapi.Insist(w.ctx(), request, client)
	require.NoError(w.t, err)
	return reply
}

// Contract section 8.
func TestCommandTakesEffectOnceFromRequestToProjection(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	service, client := w.service()
	instance := service.start()
	assert.Equal(t, stockapi.Reply{Status: 201, Sequence: 1}, w.insist(client, stockapi.Create("create", "A")))

	behind, err := client.Try(w.ctx(), stockapi.Read("A", 1))
	require.NoError(t, err)
	assert.Equal(t, "projection_behind", behind.Code)
	assert.EqualValues(t, 1, behind.WaitingFor)
	w.start()

	// The client gives up, the command commits all the same, and the service dies.
	unlock := w.lock("stock_service_stocks")
	ctx, giveUp := context.WithCancel(w.ctx())
	gaveUp := make(chan error, 1)
	go func() { _, err := client.Try(ctx, stockapi.Change("add", "A", 5)); gaveUp <- err }()
	w.expectBlocked("stock_service_stocks")
	giveUp()
	require.Error(t, <-gaveUp)
	unlock()
	w.expect(`select quantity from stock_service_stocks`, "5")
	instance.Kill()
	service.start()

	assert.Equal(t, stockapi.Reply{Status: 200, Quantity: 3, Sequence: 3}, w.insist(client, stockapi.Change("take", "A", -2)))
	assert.Equal(t, stockapi.Reply{Status: 200, Quantity: 5, Sequence: 2}, w.insist(client, stockapi.Change("add", "A", 5)))
	assert.Equal(t, stockapi.Reply{Status: 200, Quantity: 3}, w.insist(client, stockapi.Read("A", 3)))
	assert.Equal(t, "not_found", w.insist(client, stockapi.Read("A", w.insist(client, stockapi.Delete("delete", "A")).Sequence)).Code)
	w.expectUnsettled()

	// A read behind a parked event is told so.
	w.exec(`insert into stock values ('B', 'in the way', 0)`)
	w.insist(client, stockapi.Create("create B", "B"))
	parked := w.insist(client, stockapi.Read("B", w.insist(client, stockapi.Change("add B", "B", 1)).Sequence))
	assert.Equal(t, "projection_parked", parked.Code)
	assert.EqualValues(t, 1, parked.WaitingFor)
	assert.Contains(t, parked.Detail, "already exists")
}

func TestServiceAnswersProbesAndFinishesCommandsOnSIGTERM(t *testing.T) {
	t.Parallel()
	w, client := newWorld(t, stockProjector).service()
	client.Token = "a-token-for-this-test"
	instance := w.start(process.Env{"STOCK_TOKEN": client.Token})
	w.insist(client, stockapi.Create("create", "A"))
	get := func(path string) (int, string) {
		response, err := http.Get("http://" + client.Addr + path)
		if err != nil {
			return 0, err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(body)
	}
	expect := func(path string, want int, text string) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			status, body := get(path)
			assert.Equal(t, want, status)
			assert.Contains(t, body, text)
		}, patience, 20*time.Millisecond, path)
	}
	expect("/healthz", 200, "ok")
	expect("/readyz", 200, "ready")
	expect("/metrics", 200, `http_route="/stocks"`)
	expect("/stocks/A", 401, "token")

	unlock := w.lock("stock_service_stocks")
	answered := make(chan stockapi.Reply, 1)
	go func() { reply, _ := client.Try(t.Context(), stockapi.Change("add", "A", 5)); answered <- reply }()
	w.expectBlocked("stock_service_stocks")
	require.NoError(t, instance.Signal(syscall.SIGTERM))
	expect("/healthz", 0, "refused")
	unlock()
	assert.Equal(t, stockapi.Reply{Status: 200, Quantity: 5, Sequence: 2}, <-answered)
	code, err := instance.Wait(w.ctx())
	require.NoError(t, err)
	assert.Zero(t, code)
	assert.NotContains(t, instance.Logs(), client.Token)
}

func TestServiceRefusesWrongSettings(t *testing.T) {
	t.Parallel()
	w, _ := newWorld(t, stockProjector).service()
	assert.Contains(t, w.refused(process.Env{"HTTP_ADDR": ":0"}), "STOCK_TOKEN")
	assert.Contains(t, w.refused(process.Env{"STOCK_CAPACITY": "many"}), "STOCK_CAPACITY")
	assert.Contains(t, w.refused(process.Env{"STOCK_TOPIC": "stock events"}), "STOCK_TOPIC")
}
