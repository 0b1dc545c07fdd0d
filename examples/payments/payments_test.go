package payments_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/examples/payments"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/outbox/relay"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// provider declines large orders. It charges others once a key, and then loses its first answer.
type provider struct {
	mu      sync.Mutex
	keys    map[string]bool
	charged map[string]int64
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var order payments.Order
	switch key := r.Header.Get("Idempotency-Key"); {
	case json.NewDecoder(r.Body).Decode(&order) != nil:
		w.WriteHeader(http.StatusBadRequest)
	case order.Cents > 1000:
		w.WriteHeader(http.StatusPaymentRequired)
	case !p.keys[key]:
		p.keys[key] = true
		p.charged[order.ID] += order.Cents
		w.WriteHeader(http.StatusGatewayTimeout)
	}
}

func TestAnOrderIsChargedOnceThoughItIsRedeliveredAndTheAnswerIsLost(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	pool := pgtest.Pool(t)
	bank := &provider{keys: map[string]bool{}, charged: map[string]int64{}}
	server := httptest.NewServer(bank)
	t.Cleanup(server.Close)
	broker, err := kafka.New(ctx, kafka.Options{Kind: kafka.Fake})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	var running sync.WaitGroup
	t.Cleanup(func() { cancel(); running.Wait() })

	require.NoError(t, broker.CreateTopic(ctx, payments.OrderTopic, 1, nil))
	require.NoError(t, broker.CreateTopic(ctx, payments.RequestTopic, 1, nil))
	placed := func(order string, cents int) *kgo.Record {
		return &kgo.Record{Topic: payments.OrderTopic, Value: fmt.Appendf(nil,
			`{"event_id": "placed-%s", "event_type": "order.placed", "payload": {"order_id": %[1]q, "cents": %d}}`, order, cents)}
	}
	require.NoError(t, broker.Produce(ctx, placed("A", 700), placed("A", 700), placed("B", 5000)))

	options := []kgo.Opt{kgo.SeedBrokers(broker.Addr)}
	for _, r := range []*handlers.Registry{payments.Billing(), payments.Charging(payments.Provider{URL: server.URL})} {
		c, err := consumer.New(r, consumer.Config{Pool: pool, Kafka: options})
		require.NoError(t, err)
		running.Go(func() { assert.NoError(t, c.Run(ctx)) })
	}
	sender, err := relay.New(relay.Config{Pool: pool, Kafka: options})
	require.NoError(t, err)
	running.Go(func() { assert.NoError(t, sender.Run(ctx)) })

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		got, err := postgres.Query(ctx, pool, `select order_id, state from payments order by 1`)
		require.NoError(c, err)
		assert.Equal(c, []string{"A | charged", "B | declined"}, got.Rows)
	}, time.Minute, 20*time.Millisecond)
	bank.mu.Lock()
	defer bank.mu.Unlock()
	assert.Equal(t, map[string]int64{"A": 700}, bank.charged)
}
