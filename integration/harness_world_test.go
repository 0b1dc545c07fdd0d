package integration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

const (
	partitions = 3
	// patience bounds each wait. It ends a test that has failed, and says nothing of speed.
	patience = 90 * time.Second
)

var worlds atomic.Int64

// world is one test's database, topic and consumer groups, and the program that joins them.
type world struct {
	t       *testing.T
	program string
	server  *postgres.Server
	broker  *kafka.Broker
	db      postgres.Database
	pool    *pgxpool.Pool
	topic   string
	// env is given to each process that starts from now on. drain follows it too.
	env process.Env
}

// newWorld makes a world on the shared servers.
func newWorld(t *testing.T, program string) *world {
	t.Helper()
	return newWorldOn(t, program, sharedServer, sharedBroker)
}

func newWorldOn(t *testing.T, program string, server *postgres.Server, broker *kafka.Broker) *world {
	t.Helper()
	name := fmt.Sprintf("world-%d", worlds.Add(1))
	w := &world{t: t, program: program, server: server, broker: broker, topic: name + ".events"}

	var err error
	w.db, err = server.NewDatabase(w.ctx())
	require.NoError(t, err)
	w.pool, err = w.db.Pool(w.ctx())
	require.NoError(t, err)
	t.Cleanup(w.pool.Close)
	w.createTopic(w.topic)

	w.env = process.Env{
		"DATABASE_URL":           w.db.URL,
		"KAFKA_BROKERS":          broker.Addr,
		"KAFKA_TOPICS":           w.topic,
		"KAFKA_GROUP_PREFIX":     name + ".",
		"KAFKA_SESSION_TIMEOUT":  "4s",
		"HOLDFAST_RETRY_BACKOFF": "50ms",
		"HTTP_ADDR":              "127.0.0.1:0",
	}
	return w
}

// ctx returns the context for one step of a test.
func (w *world) ctx() context.Context {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	w.t.Cleanup(cancel)
	return ctx
}

// start runs an instance with w.env and any further settings, and doesn't wait for it. When the
// test ends the instance is killed, and must have shown no data race and no password.
func (w *world) start(settings ...process.Env) *process.Process {
	w.t.Helper()
	env := maps.Clone(w.env)
	for _, more := range settings {
		maps.Copy(env, more)
	}
	instance, err := binaries.Start(w.program, env)
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		instance.Kill()
		logs := instance.Logs()
		assert.False(w.t, strings.Contains(logs, "DATA RACE"), "the race detector found a race")
		assert.False(w.t, strings.Contains(logs, w.pool.Config().ConnConfig.Password), "the password was logged")
		if w.t.Failed() {
			w.t.Logf("%s (pid %d) wrote:\n%s", w.program, instance.PID(), logs[max(0, len(logs)-16<<10):])
		}
	})
	return instance
}

// stop ends an instance with SIGTERM, and requires exit code 0.
func (w *world) stop(instance *process.Process) {
	w.t.Helper()
	require.NoError(w.t, instance.Stop(w.ctx()))
}

// refused starts an instance that must fail to start, and returns what it said.
func (w *world) refused(settings process.Env) string {
	w.t.Helper()
	instance := w.start(settings)
	code, err := instance.Wait(w.ctx())
	require.NoError(w.t, err)
	require.Positive(w.t, code, "the exit code")
	return instance.Logs()
}

func (w *world) createTopic(topic string) {
	w.t.Helper()
	require.NoError(w.t, w.broker.CreateTopic(w.ctx(), topic, partitions, nil))
}

// send produces events, each to the partition of its key.
func (w *world) send(events ...sample.Event) {
	w.t.Helper()
	require.NoError(w.t, w.broker.Produce(w.ctx(), sample.Records(w.topic, events...)...))
}

// sendTo produces values to one partition, exactly as they are. A nil value is a tombstone.
func (w *world) sendTo(partition int32, values ...[]byte) {
	w.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: w.topic, Partition: partition, Key: []byte("key"), Value: value})
	}
	require.NoError(w.t, w.broker.ProduceAll(w.ctx(), slices.Values(records),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(16<<20)))
}

// deliver sends events and waits until they are read, so that later ones come after them.
func (w *world) deliver(events ...sample.Event) {
	w.t.Helper()
	w.send(events...)
	w.drain()
}

func (w *world) exec(sql string) {
	w.t.Helper()
	_, err := w.pool.Exec(w.ctx(), sql)
	require.NoError(w.t, err)
}

// lock blocks all use of a table until unlock is called.
func (w *world) lock(table string) (unlock func()) {
	w.t.Helper()
	tx, err := w.pool.Begin(w.ctx())
	require.NoError(w.t, err)
	unlock = func() { _ = tx.Rollback(context.Background()) }
	w.t.Cleanup(unlock)
	_, err = tx.Exec(w.ctx(), "lock table "+table)
	require.NoError(w.t, err)
	return unlock
}

// consumers names the consumers that an instance runs with w.env.
func (w *world) consumers() []string {
	if w.program == stockProjector {
		return []string{stockProjector}
	}
	if picked := w.env["APPROVAL_CONSUMERS"]; picked != "" {
		return strings.Split(picked, ",")
	}
	return []string{"approval-view", "approval-followup", "approval-audit"}
}

func (w *world) group(consumer string) string { return w.env["KAFKA_GROUP_PREFIX"] + consumer }

func (w *world) topics() []string {
	if topics := w.env["KAFKA_TOPICS"]; topics != "" {
		return strings.Split(topics, ",")
	}
	return []string{w.topic}
}
