package relay_test

import (
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/unsendable"
	"github.com/holdfast/holdfast/outbox"
	"github.com/holdfast/holdfast/outbox/relay"
)

var (
	oversized = strings.Repeat("x", 3000)
	intent    = inbox.Intent{Who: "operator", Why: "a test"}
)

type offers struct{ atomic.Int64 }

func (o *offers) OnProduceRecordBuffered(*kgo.Record) { o.Add(1) }

func (r *rig) expectWaiting(want int64) unsendable.Message {
	var list []unsendable.Message
	r.eventually(func(c *assert.CollectT) {
		var err error
		list, err = unsendable.List(r.ctx, r.pool, unsendable.Filter{Topic: topic}, 0)
		require.NoError(c, err)
		require.Len(c, list, 1)
		assert.Equal(c, want, list[0].Waiting)
	})
	return list[0]
}

func TestARefusedMessageStopsOnlyItsKeyUntilItIsRetried(t *testing.T) {
	r := newRig(t)
	require.NoError(t, inbox.Migrate(r.ctx, r.pool))
	others, want := numbered(8, 20)
	r.write(slices.Concat(others[:80], []outbox.Message{message("k", "1"), message("k", oversized), message("k", "3")}, others[80:])...)
	var offered offers
	r.start(relay.Config{PollInterval: 10 * time.Millisecond, Kafka: []kgo.Opt{kgo.WithHooks(&offered)}})
	r.expectLeft(2, 1)

	before := offered.Load()
	r.write(message("k", "4"))
	stuck := r.expectWaiting(2)
	assert.Equal(t, before, offered.Load(), "nothing of a stopped key is offered again")
	assert.Equal(t, "k", stuck.Key)
	assert.Contains(t, stuck.Reason, "MESSAGE_TOO_LARGE")
	want["k"] = []string{"1"}
	require.Equal(t, want, r.firsts(topic))

	_, err := r.broker.Admin.AlterTopicConfigs(r.ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("9000")}}, topic)
	require.NoError(t, err)
	done, err := unsendable.Retry(r.ctx, r.pool, unsendable.Filter{}, intent)
	require.NoError(t, err)
	assert.Equal(t, 1, done)
	r.expectLeft(0, 0)
	assert.Equal(t, []string{"1", oversized, "3", "4"}, r.firsts(topic)["k"])
}

func TestADiscardLetsTheKeyGoOnAndIsRecorded(t *testing.T) {
	r := newRig(t)
	reader := metric.NewManualReader()
	r.write(message("k", oversized), message("k", "2"))
	r.start(relay.Config{MeterProvider: metric.NewMeterProvider(metric.WithReader(reader))})
	filter := unsendable.Filter{ID: r.expectWaiting(1).ID}

	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(r.ctx, &collected))
	gauges := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if gauge, ok := m.Data.(metricdata.Gauge[int64]); ok {
			gauges[m.Name] = gauge.DataPoints[0].Value
		}
	}
	assert.Equal(t, map[string]int64{"holdfast.outbox.backlog": 2, "holdfast.outbox.unsendable": 1}, gauges)

	_, err := unsendable.Discard(r.ctx, r.pool, filter, intent)
	require.ErrorContains(t, err, "run holdfast migrate")
	require.NoError(t, inbox.Migrate(r.ctx, r.pool))
	_, err = unsendable.Discard(r.ctx, r.pool, unsendable.Filter{}, intent)
	require.ErrorIs(t, err, inbox.ErrBadRequest)
	_, err = unsendable.Discard(r.ctx, r.pool, filter, inbox.Intent{Who: "operator"})
	require.ErrorIs(t, err, inbox.ErrBadRequest)
	for _, intent := range []inbox.Intent{{DryRun: true}, intent} {
		done, err := unsendable.Discard(r.ctx, r.pool, filter, intent)
		require.NoError(t, err)
		require.Equal(t, 1, done)
	}
	r.expectLeft(0, 0)
	assert.Equal(t, map[string][]string{"k": {"2"}}, r.firsts(topic))

	history, err := inspect.New(r.pool).History(r.ctx, "", inspect.Page{})
	require.NoError(t, err)
	require.Len(t, history, 1)
	assert.Equal(t, []string{"outbox discard", "operator", "a test"}, []string{history[0].Command, history[0].Who, history[0].Why})
}

func TestTheTopicAloneLimitsAMessagesSize(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.broker.CreateTopic(r.ctx, "roomy", 1, map[string]string{"max.message.bytes": "9000000"}))
	large := outbox.Message{Topic: "roomy", Key: "k", Value: make([]byte, 5<<20)}
	r.write(large, large, message("", oversized), message("", "no key, so nothing stops it"))
	r.start(relay.Config{})
	r.expectLeft(1, 1)
	assert.Len(t, r.records("roomy"), 2)
	assert.Len(t, r.records(topic), 1)
}

func TestAMissingTopicWaitsAndStopsNoOther(t *testing.T) {
	r := newRig(t)
	late := outbox.Message{Topic: "late", Key: "k", Value: []byte("v")}
	r.write(late, message("k", "v"))
	sender, _ := r.start(relay.Config{})
	r.expectLeft(1, 0)
	assert.Len(t, r.records(topic), 1)
	assert.NoError(t, sender.Ready())

	require.NoError(t, r.broker.CreateTopic(r.ctx, "late", 1, nil))
	r.expectLeft(0, 0)
	assert.Len(t, r.records("late"), 1)

	require.NoError(t, r.broker.DeleteTopic(r.ctx, "late"))
	require.NoError(t, r.broker.CreateTopic(r.ctx, "late", 1, nil))
	r.write(late)
	r.expectLeft(0, 0)
	assert.Len(t, r.records("late"), 1, "in the recreated topic")
}

func TestABrokerOutageWaitsWithoutHoldingTheOnlyConnection(t *testing.T) {
	r := newRig(t)
	config := r.pool.Config()
	config.MaxConns = 1
	var err error
	r.pool, err = pgxpool.NewWithConfig(r.ctx, config)
	require.NoError(t, err)
	t.Cleanup(r.pool.Close)
	messages, want := numbered(2, 3)
	sender, _ := r.start(relay.Config{})
	r.write(messages[:2]...)
	r.expectLeft(0, 0)

	r.broker.Kill()
	r.write(messages[2:4]...)
	r.eventually(func(c *assert.CollectT) { assert.ErrorContains(c, sender.Ready(), "Kafka") })
	r.write(messages[4:]...)
	r.expectLeft(4, 0)

	require.NoError(t, r.broker.Restart(r.ctx))
	r.expectLeft(0, 0)
	assert.Equal(t, want, r.firsts(topic))
	r.eventually(func(c *assert.CollectT) { assert.NoError(c, sender.Ready()) })
}

func TestADumpRestoredIntoAFreshServerSendsOldAndNew(t *testing.T) {
	r := newRig(t)
	server, err := postgres.New(r.ctx, postgres.Options{})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	if _, err := exec.LookPath(server.Command("pg_dump").Path); err != nil {
		t.Skip("this PostgreSQL has no pg_dump")
	}
	messages, want := numbered(2, 4)
	r.write(messages[:4]...)

	fresh, err := server.NewDatabase(r.ctx)
	require.NoError(t, err)
	for _, command := range []*exec.Cmd{
		server.Command("pg_dump", "--format=custom", "--file=dump", r.pool.Config().ConnString()),
		server.Command("pg_restore", "--dbname", fresh.DirectURL, "dump"),
	} {
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	r.pool, err = fresh.Pool(r.ctx)
	require.NoError(t, err)
	t.Cleanup(r.pool.Close)

	r.write(messages[4:]...)
	r.start(relay.Config{})
	r.expectLeft(0, 0)
	assert.Equal(t, want, r.firsts(topic))
}
