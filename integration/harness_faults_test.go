package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast/holdfast/internal/testenv/history"
	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/kafka"
	"github.com/holdfast/holdfast/internal/testenv/pgproxy"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// ownServer starts a server that a test may break.
func ownServer(t *testing.T) *postgres.Server {
	t.Helper()
	server, err := postgres.New(t.Context(), postgres.Options{})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server
}

// ownBroker starts a broker that a test may break.
func ownBroker(t *testing.T) *kafka.Broker {
	t.Helper()
	broker, err := kafka.New(t.Context(), kafka.Options{})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	return broker
}

// faultWorld makes a stock-projector's world in which a charged attempt can't pass unseen: the
// first one parks its event.
func faultWorld(t *testing.T, server *postgres.Server, broker *kafka.Broker) *world {
	t.Helper()
	w := newWorldOn(t, stockProjector, server, broker)
	w.env["HOLDFAST_MAX_ATTEMPTS"], w.env["KAFKA_SESSION_TIMEOUT"] = "1", "2s"
	return w
}

// watched is an instance whose connections and readiness a test can reach.
type watched struct {
	*process.Process
	proxy *pgproxy.Proxy
	addr  string
}

func (w *world) startWatched() watched {
	w.t.Helper()
	proxy, err := pgproxy.New(w.db.URL)
	require.NoError(w.t, err)
	w.t.Cleanup(proxy.Close)
	port, err := host.FreePort()
	require.NoError(w.t, err)
	addr := host.Addr(port)
	return watched{w.start(process.Env{"DATABASE_URL": proxy.URL, "HTTP_ADDR": addr}), proxy, addr}
}

// readiness returns the status and the text of /readyz, which must answer as a probe expects.
func (i watched) readiness(ctx context.Context) (int, string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+i.addr+"/readyz", nil)
	if err != nil {
		return 0, "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}

// expectReadiness waits until /readyz answers with this status, and mentions text.
func (w *world) expectReadiness(instance watched, status int, text string) {
	w.t.Helper()
	w.eventually(func(ctx context.Context) error {
		got, body, err := instance.readiness(ctx)
		if err == nil && (got != status || !strings.Contains(body, text)) {
			err = fmt.Errorf("/readyz answers %d %q, not %d with %q", got, body, status, text)
		}
		return err
	})
}

// recreateTopic stops some consumers first.
func (w *world) recreateTopic(running ...embedded) {
	w.t.Helper()
	for _, consumer := range running {
		require.NoError(w.t, consumer.stop())
	}
	require.NoError(w.t, w.broker.DeleteTopic(w.ctx(), w.topic))
	w.createTopic(w.topic)
}

// expectHealed waits until all is read, the stocks are these, and nothing is unsettled.
func (w *world) expectHealed(stocks ...string) {
	w.t.Helper()
	w.expectStock(stocks...)
	w.drain()
	w.expectStock(stocks...)
	w.expectUnsettled()
}

// expectHistory is expectHealed for a generated history.
func (w *world) expectHistory(events history.History) {
	w.t.Helper()
	w.drain()
	w.expect(`select state, reason, count(*) from holdfast.unsettled group by 1, 2`)
	require.NoError(w.t, events.Expected().Check(w.ctx(), w.pool))
}

// lockRows locks the rows of the stock table until unlock is called. Instances can still start.
func (w *world) lockRows() (unlock func()) {
	w.t.Helper()
	tx, err := w.pool.Begin(w.ctx())
	require.NoError(w.t, err)
	unlock = func() { _ = tx.Rollback(context.Background()) }
	w.t.Cleanup(unlock)
	_, err = tx.Exec(w.ctx(), `select from stock for update`)
	require.NoError(w.t, err)
	return unlock
}

// offsetZero names an offset of partition 0.
func (w *world) offsetZero(offset int64) kadm.Offsets {
	var offsets kadm.Offsets
	offsets.AddOffset(w.topic, 0, offset, -1)
	return offsets
}

// moveGroup commits an offset of partition 0, as another program would.
func (w *world) moveGroup(offset int64) {
	w.t.Helper()
	w.eventually(func(ctx context.Context) error {
		return w.broker.Admin.CommitAllOffsets(ctx, w.group(stockProjector), w.offsetZero(offset))
	})
}

// expire deletes the records of partition 0 before an offset, as retention would.
func (w *world) expire(before int64) {
	w.t.Helper()
	deleted, err := w.broker.Admin.DeleteRecords(w.ctx(), w.offsetZero(before))
	require.NoError(w.t, err)
	require.NoError(w.t, deleted.Error())
}

// created returns the values of records that create stocks.
func created(stocks ...string) (values [][]byte) {
	for _, stock := range stocks {
		values = append(values, sample.Created(stock, 1).JSON())
	}
	return values
}

// expectPartitions waits until the topic has this many partitions, and all answer.
func (w *world) expectPartitions(want int) {
	w.t.Helper()
	w.eventually(func(ctx context.Context) error {
		ends, err := w.broker.Admin.ListEndOffsets(ctx, w.topic)
		if got := len(ends[w.topic]); err == nil && got != want {
			err = fmt.Errorf("%s has %d partitions, not %d", w.topic, got, want)
		}
		return errors.Join(err, ends.Error())
	})
}

// expectSharedPartitions waits until this many members share all the partitions, each with some.
func (w *world) expectSharedPartitions(members int) {
	w.t.Helper()
	w.eventually(func(ctx context.Context) error {
		groups, err := w.broker.Admin.DescribeGroups(ctx, w.group(stockProjector))
		group := groups[w.group(stockProjector)]
		busy := 0
		for _, member := range group.Members {
			if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				busy++
			}
		}
		if err == nil && (busy != members || len(group.AssignedPartitions()[w.topic]) != partitions) {
			err = fmt.Errorf("%d members have the partitions %v", busy, group.AssignedPartitions())
		}
		return err
	})
}

// expectWaiting waits until some connection waits for another's lock.
func (w *world) expectWaiting() {
	w.t.Helper()
	w.expect(`select count(*) > 0 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`, "t")
}
