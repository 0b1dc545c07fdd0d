package integration

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/history"
	"github.com/holdfast/holdfast/internal/testenv/pgproxy"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// killAfterCommit ends an instance once an event is committed, and before the instance knows that.
func (w *world) killAfterCommit(instance watched, event sample.Event) {
	w.t.Helper()
	trap := instance.proxy.Trap(pgproxy.Committed)
	w.send(event)
	require.NoError(w.t, trap.Wait(w.ctx()))
	instance.Kill()
	trap.Cut()
	require.EqualValues(w.t, 1, w.lag(w.consumers()[0]))
}

func TestSIGKILLBetweenTheTwoCommitsDoublesNothing(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	instance := w.startWatched()
	w.deliver(sample.Created("A", 1))
	w.killAfterCommit(instance, sample.Increased("A", 2, 1))
	w.expectStock("A | 1")
	w.start()
	w.expectHealed("A | 1")
}

func TestRetentionKeepsWhatARestartReadsAgain(t *testing.T) {
	t.Parallel()
	const retention = time.Second
	w := newWorld(t, approvalView)
	w.env["APPROVAL_CONSUMERS"], w.env["HOLDFAST_INBOX_RETENTION"] = "approval-audit", retention.String()
	instance := w.startWatched()
	w.deliver(sample.Approved("A", 1))
	w.expect(`select count(*) from holdfast.inbox`, "0") // cleanup works
	w.killAfterCommit(instance, sample.Approved("A", 2))

	// The successor cleans up several times while its first batch waits.
	time.Sleep(2 * retention)
	unlock := w.lock("holdfast.stream in exclusive mode")
	w.start()
	w.expectWaiting()
	time.Sleep(2 * retention)
	unlock()
	w.drain()
	w.expect(`select event_id from approval_audit`, "A1", "A2")
	w.expectUnsettled()
}

func TestSIGKILLInALongReleaseStrandsNothing(t *testing.T) {
	t.Parallel()
	const held = 3000 // more than a first batch
	w := faultWorld(t, sharedServer, sharedBroker)
	var events []sample.Event
	for n := range held {
		events = append(events, sample.Increased("A", 2+n, 1))
	}
	// A check stores the row event by event, and this one stalls the release near its end.
	first := w.start()
	w.deliver(events...)
	w.stop(first)
	w.exec(fmt.Sprintf(`create table gate ();
		create function pass() returns boolean language plpgsql as $$ begin perform from gate; return true; end $$;
		alter table stock add check (quantity <> %d or pass())`, held-1))
	unlock := w.lock("gate")
	second := w.start()
	w.send(sample.Created("A", 1))
	w.expectBlocked("gate")
	w.expect(`select quantity > 0 from stock`, "t")

	second.Kill()
	unlock()
	w.start()
	w.expectHealed(fmt.Sprint("A | ", held))
}

func TestAFrozenInstanceLosesItsLocksAndChangesNothingLater(t *testing.T) {
	t.Parallel()
	freeze := func(w *world, instance watched) { require.NoError(w.t, instance.Freeze()) }
	for name, freezeIn := range map[string]func(*world, watched, sample.Event) (thaw func()){
		"between statements": func(w *world, instance watched, event sample.Event) func() {
			unlock := w.lockRows()
			w.send(event)
			w.expectWaiting()
			freeze(w, instance)
			unlock()
			return func() {}
		},
		"mid-COPY": func(w *world, instance watched, event sample.Event) func() {
			trap := instance.proxy.Trap(pgproxy.EndOfCopy)
			w.send(event)
			require.NoError(w.t, trap.Wait(w.ctx()))
			freeze(w, instance)
			w.expect(`select count(*) from pg_stat_progress_copy where datname = current_database()`, "1")
			return trap.Release
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := faultWorld(t, sharedServer, sharedBroker)
			w.env["HOLDFAST_HANDLER_TIMEOUT"] = "2s"
			frozen := w.startWatched()
			w.deliver(sample.Created("A", 1))
			thaw := freezeIn(w, frozen, sample.Increased("A", 2, 1))
			w.expect(`select count(*) > 0 from pg_stat_activity
				where datname = current_database() and backend_xid is not null and wait_event = 'ClientRead'`, "t")

			other := w.start()
			w.send(sample.Increased("A", 3, 10))
			w.expectHealed("A | 11")

			require.NoError(t, frozen.Signal(syscall.SIGCONT))
			thaw()
			w.stop(other)
			w.send(sample.Increased("A", 4, 100))
			w.expectHealed("A | 111")
		})
	}
}

func TestARollingRestartLosesNothing(t *testing.T) {
	t.Parallel()
	for name, ids := range map[string][]string{"dynamic": {"", ""}, "static": {"first", "second"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := faultWorld(t, sharedServer, sharedBroker)
			start := func(id string) *process.Process { return w.start(process.Env{"KAFKA_INSTANCE_ID": id}) }
			instances := []*process.Process{start(ids[0]), start(ids[1])}
			w.expectSharedPartitions(2)

			events := history.History{Seed: 3, Count: 2000, Keys: 50, Duplicates: 0.1, OutOfOrder: 0.1, Spread: true}
			records := slices.Collect(events.Records(w.topic))
			half := len(records) / 2
			for i, part := range [][]*kgo.Record{records[:half], records[half:]} {
				require.NoError(t, w.broker.Produce(w.ctx(), part...))
				w.stop(instances[i])
				start(ids[i])
				w.expectSharedPartitions(2)
			}
			w.expectHistory(events)
		})
	}
}

func TestAnEventThatKillsItsProcessIsParkedAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, killer)
	w.env["HOLDFAST_MAX_ATTEMPTS"], w.env["KAFKA_INSTANCE_ID"] = "1", "only" // a static member is replaced at once
	w.exec(`create table seen (stock text)`)
	w.send(sample.Created("A", 1), sample.Created("B", 1), sample.Created("fatal", 1), sample.Created("C", 1), sample.Created("D", 1))

	instance, deaths := w.start(), 0
	w.eventually(func(ctx context.Context) error {
		if !instance.Running() {
			instance, deaths = w.start(), deaths+1
		}
		return w.broker.CaughtUp(ctx, w.group(killer), w.topic)
	})
	assert.GreaterOrEqual(t, deaths, 2, "one death proves nothing against an event")
	w.expectUnsettled("fatal1 | parked | failed")
	w.expect(`select stock from seen`, "A", "B", "C", "D")
}
