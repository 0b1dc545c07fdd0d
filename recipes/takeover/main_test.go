package main

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"example.com/recipes/internal/testenv"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

var accounts = []string{"A", "B", "C"}

func send(w *testenv.World, first, last int) {
	for _, account := range accounts {
		w.Send(testenv.Bookings(account, first, last)...)
	}
}

// oldConsumer is a plain member of the group, whose writes and commits are separate steps.
type oldConsumer struct {
	*kgo.Client
	t *testing.T
	w *testenv.World
}

func startOldConsumer(t *testing.T, w *testenv.World) oldConsumer {
	w.Exec(`create table balances (account text primary key, cents bigint not null, version bigint not null)`)
	client, err := kgo.NewClient(kgo.SeedBrokers(w.Env["KAFKA_BROKERS"]), kgo.ConsumeTopics(w.Topic),
		kgo.ConsumerGroup(w.Group("balances")), kgo.DisableAutoCommit())
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return oldConsumer{client, t, w}
}

// read sends and polls each account's events from first to last.
func (o oldConsumer) read(first, last int) (records []*kgo.Record) {
	send(o.w, first, last)
	ctx, cancel := context.WithTimeout(o.t.Context(), time.Minute)
	defer cancel()
	for len(records) < len(accounts)*(last-first+1) {
		fetches := o.PollFetches(ctx)
		require.NoError(o.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func (o oldConsumer) write(records []*kgo.Record) {
	var batch pgx.Batch
	for _, record := range records {
		var e struct{ Payload struct{ Number, Cents int64 } }
		require.NoError(o.t, json.Unmarshal(record.Value, &e))
		batch.Queue(book, string(record.Key), e.Payload.Cents, e.Payload.Number)
	}
	require.NoError(o.t, o.w.Pool.SendBatch(o.t.Context(), &batch).Close())
}

func (o oldConsumer) commit() { require.NoError(o.t, o.CommitUncommittedOffsets(o.t.Context())) }

func seed(w *testenv.World) {
	w.Expect(`select * from balances`, "A | 5000 | 500", "B | 5000 | 500", "C | 5000 | 500")
	w.Holdfast("seed", "--consumer", "balances", "--order", "contiguous",
		"--query", "select account, version from balances", "--why", "taking over")
}

func expectEachEventOnce(w *testenv.World) {
	w.Drain("balances")
	w.Expect(`select * from balances`, "A | 5100 | 510", "B | 5100 | 510", "C | 5100 | 510")
	w.ExpectUnsettled()
}

func TestTheOldConsumerWroteMoreThanItCommitted(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	old := startOldConsumer(t, w)
	old.write(old.read(1, 490))
	old.commit()
	w.Holdfast("migrate")
	old.write(old.read(491, 500))

	// A start by mistake does no harm.
	early := w.Start(nil)
	assert.Equal(t, 1, early.Wait())
	assert.Contains(t, early.Logs(), "HOLDFAST_START")

	old.Close()
	send(w, 501, 505) // producers don't stop for the takeover
	seed(w)
	w.FixHTTPAddr()
	w.Start(testenv.Env{"HOLDFAST_START": "group"})
	send(w, 506, 510)

	expectEachEventOnce(w)
	// It read 491 to 500 of each account again, and nothing earlier.
	w.ExpectHTTP("/metrics", http.StatusOK, `holdfast_events_total\{.*outcome="stale".*\} 30\n`)
}

func TestTheOldConsumerCommittedMoreThanItWrote(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	old := startOldConsumer(t, w)
	old.write(old.read(1, 500))
	old.read(501, 502)
	old.commit()
	old.Close()

	w.Holdfast("migrate")
	seed(w)
	w.FixHTTPAddr()
	w.Start(testenv.Env{"HOLDFAST_START": "group"})
	send(w, 503, 510)
	w.Drain("balances")
	w.Expect(`select key, state, min(waiting_for) from holdfast.unsettled group by 1, 2`,
		"A | held | 501", "B | held | 501", "C | held | 501")

	w.Holdfast("seek", "--consumer", "balances", "--to", "earliest", "--why", "the old consumer dropped events")
	// It has read 503 to 510 of each account again.
	w.ExpectHTTP("/metrics", http.StatusOK, `holdfast_events_total\{.*outcome="duplicate".*\} 24\n`)
	expectEachEventOnce(w)
}
