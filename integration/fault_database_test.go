package integration

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/pgproxy"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// outlasts requires that an instance reports an outage, and then goes on by itself at no cost in attempts.
func (w *world) outlasts(reason string, begin, end func()) {
	w.t.Helper()
	instance := w.startWatched()
	w.deliver(sample.Created("A", 1))
	begin()
	w.send(sample.Increased("A", 2, 1), sample.Increased("A", 3, 10))
	w.expectReadiness(instance, http.StatusServiceUnavailable, reason)
	assert.Positive(w.t, w.lag(stockProjector))

	end()
	w.expectHealed("A | 11")
	w.expectReadiness(instance, http.StatusOK, "")
}

func TestACrashedDatabaseIsAwaited(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, ownServer(t), sharedBroker)
	w.outlasts("", w.server.Crash, func() { require.NoError(t, w.server.Start(w.ctx())) })
}

func TestAReadOnlyDatabaseIsAwaited(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, ownServer(t), sharedBroker)
	set := func(readOnly bool, shown string) func() {
		return func() {
			require.NoError(t, w.server.SetReadOnly(w.ctx(), readOnly))
			w.expect(`show transaction_read_only`, shown)
		}
	}
	w.outlasts("read-only", set(true, "on"), set(false, "off"))
}

func TestAMissingTableOrColumnIsAwaited(t *testing.T) {
	t.Parallel()
	for missing, renames := range map[string][2]string{
		"stock":    {`alter table stock rename to gone`, `alter table gone rename to stock`},
		"Quantity": {`alter table stock rename quantity to gone`, `alter table stock rename gone to quantity`},
	} {
		t.Run(missing, func(t *testing.T) {
			t.Parallel()
			w := faultWorld(t, sharedServer, sharedBroker)
			w.outlasts(missing, func() { w.exec(renames[0]) }, func() { w.exec(renames[1]) })
		})
	}
}

func TestSilentConnectionsAreReplaced(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	w.env["HOLDFAST_HANDLER_TIMEOUT"] = "2s"
	instance := w.startWatched()
	w.deliver(sample.Created("A", 1))

	// The server's side of the silent transaction keeps its locks.
	trap := instance.proxy.Trap(pgproxy.EndOfCopy)
	w.send(sample.Increased("A", 2, 1))
	require.NoError(t, trap.Wait(w.ctx()))
	instance.proxy.Silence()
	trap.Release()

	_, _, err := instance.readiness(w.ctx())
	require.NoError(t, err)
	w.expectHealed("A | 1")
	w.expectReadiness(instance, http.StatusOK, "")
}

func TestALostAnswerToCOMMITDoublesNothing(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	instance := w.startWatched()
	w.deliver(sample.Created("A", 1))
	trap := instance.proxy.Trap(pgproxy.Committed)
	w.send(sample.Increased("A", 2, 1))
	require.NoError(t, trap.Wait(w.ctx()))
	w.expectStock("A | 1")

	trap.Cut()
	w.send(sample.Increased("A", 3, 10))
	w.expectHealed("A | 11")
}

func serverToBackUp(t *testing.T) *postgres.Server {
	t.Helper()
	server := ownServer(t)
	if !server.CanBackUp() {
		t.Skip("needs an installed PostgreSQL, for pg_basebackup and pg_dump")
	}
	return server
}

func TestADatabaseThatWentBackInTimeHeals(t *testing.T) {
	t.Parallel()
	for name, goBack := range map[string]func(*postgres.Server, context.Context, postgres.Backup) error{
		"backup restored":          (*postgres.Server).Restore,
		"lagging replica promoted": (*postgres.Server).FailOver,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := serverToBackUp(t)
			idle, running := faultWorld(t, server, sharedBroker), faultWorld(t, server, sharedBroker)
			for _, w := range []*world{idle, running} {
				w.send(sample.Created("A", 1), sample.Increased("A", 3, 10))
				w.start()
			}
			idle.drain()
			running.drain()
			backup, err := server.Backup(idle.ctx())
			require.NoError(t, err)
			for _, w := range []*world{idle, running} {
				w.send(sample.Increased("A", 2, 1), sample.Created("B", 1))
				w.expectHealed("A | 11", "B | 0")
			}

			server.Crash()
			running.send(sample.Increased("A", 4, 100))
			require.NoError(t, goBack(server, idle.ctx(), backup))
			idle.expectHealed("A | 11", "B | 0")
			running.expectHealed("A | 111", "B | 0")
		})
	}
}

func TestADumpKeepsItsHoldsAndResumePoints(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, serverToBackUp(t), sharedBroker)
	first := w.start()
	w.deliver(sample.Created("A", 1), sample.Increased("A", 3, 10))
	require.NoError(t, process.Run(w.ctx(), w.server.Command("pg_dump", "--format=custom", "--file=dump", w.db.Name)))
	w.deliver(sample.Created("B", 1))
	w.stop(first)

	fresh := faultWorld(t, sharedServer, sharedBroker)
	require.NoError(t, process.Run(w.ctx(), w.server.Command("pg_restore", "--dbname", fresh.db.DirectURL, "dump")))
	w.pool, w.env["DATABASE_URL"] = fresh.pool, fresh.db.URL
	w.expectUnsettled("A3 | held | predecessor")
	w.start()
	w.send(sample.Increased("A", 2, 1))
	w.expectHealed("A | 11", "B | 0")
}
