package integration

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// firstEvents gives each program an event that it applies.
var firstEvents = map[string]sample.Event{stockProjector: sample.Created("A", 1), approvalView: sample.Approved("A", 1)}

func TestSeveralInstancesStartAtOnceOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	stock, approvals := newWorld(t, stockProjector), newWorld(t, approvalView)
	approvals.pool, approvals.env["DATABASE_URL"] = stock.pool, stock.db.URL
	var instances []*process.Process
	for range 3 {
		instances = append(instances, stock.start(), approvals.start())
	}
	for _, w := range []*world{stock, approvals} {
		w.expectMembers(3)
		w.deliver(firstEvents[w.program])
	}
	stock.expectStock("A | 0")
	approvals.expect(writes, "view | A1", "followup | A1", "audit | A1")
	for _, instance := range instances {
		stock.stop(instance)
	}
}

func TestASecondStartRunsNoDDL(t *testing.T) {
	t.Parallel()
	for program, event := range firstEvents {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, program)
			// This trigger also sees a CREATE ... IF NOT EXISTS that has nothing to do. A sequence
			// counts, because a rollback doesn't undo it.
			w.exec(`create sequence ddl_count;
				create function count_ddl() returns event_trigger language plpgsql
					as $$ begin perform nextval('public.ddl_count'); end $$;
				create event trigger count_ddl on ddl_command_start execute function count_ddl()`)
			first := w.start()
			w.deliver(event)
			w.stop(first)
			w.expect(`select is_called from ddl_count`, "t")
			w.exec(`select setval('ddl_count', 1, false)`)

			w.start()
			w.deliver(event)
			w.expect(`select is_called from ddl_count`, "f")
		})
	}
}

func TestSIGTERMCommitsOffsetsAndLeavesTheGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	instance := w.start(process.Env{"KAFKA_SESSION_TIMEOUT": "5m"}) // so that only leaving empties the group
	w.send(sample.Created("A", 1), sample.Increased("A", 2, 1))
	w.expectStock("A | 1")

	w.stop(instance)
	assert.Zero(t, w.lag(stockProjector))
	w.expectMembers(0)
}

func TestAStaticMemberKeepsItsPlaceOverARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.env["KAFKA_INSTANCE_ID"], w.env["KAFKA_SESSION_TIMEOUT"] = "first", "5m"
	instance := w.start()
	w.deliver(sample.Created("A", 1))
	w.stop(instance)
	w.expectMembers(1)

	w.start()
	w.deliver(sample.Increased("A", 2, 1))
	w.expectStock("A | 1")
	w.expectMembers(1)
}

func TestSIGTERMDuringABlockedWriteAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	instance := w.start()
	w.deliver(sample.Created("A", 1))
	unlock := w.lock("stock")
	w.send(sample.Increased("A", 2, 1))
	w.expectBlocked("stock")

	// The 10 seconds are a promise to whoever sends SIGKILL next.
	grace, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	require.NoError(t, instance.Stop(grace))
	assert.EqualValues(t, 1, w.lag(stockProjector))
	w.expectUnsettled()

	unlock()
	w.start()
	w.drain()
	w.expectStock("A | 1")
	w.expectUnsettled()
}

func TestHTTPAddrServesHealthAndMetrics(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	port, err := host.FreePort()
	require.NoError(t, err)
	w.start(process.Env{"HTTP_ADDR": host.Addr(port)})

	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		w.eventually(func(ctx context.Context) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host.Addr(port)+path, nil)
			if err != nil {
				return err
			}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s answers %s", path, response.Status)
			}
			return nil
		})
	}
}
