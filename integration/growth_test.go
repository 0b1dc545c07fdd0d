package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/history"
	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/pgproxy"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// These tests print times and assert none. They run one at a time, and without the race detector,
// which multiplies memory.

const memoryCapMiB = 256

func growthWorld(t *testing.T) *world {
	t.Helper()
	if os.Getenv("HOLDFAST_TEST_GROWTH") != "1" {
		t.Skip("runs under make growth")
	}
	w := faultWorld(t, sharedServer, sharedBroker)
	delete(w.env, "KAFKA_SESSION_TIMEOUT")
	return w
}

// sendMany produces the events 0 to count - 1, compressed.
func (w *world) sendMany(count int, event func(n int) sample.Event) {
	w.t.Helper()
	require.NoError(w.t, w.broker.ProduceAll(w.t.Context(), func(yield func(*kgo.Record) bool) {
		for n := 0; n < count && yield(sample.Records(w.topic, event(n))[0]); n++ {
		}
	}, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(1<<20), kgo.MaxBufferedBytes(64<<20)))
}

// timed logs how long it takes until there is no lag, and a query answers true.
func (w *world) timed(what, query string) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), 10*time.Minute)
	defer cancel()
	started := time.Now()
	require.NoError(w.t, host.Until(ctx, func(ctx context.Context) error {
		if err := w.broker.CaughtUp(ctx, w.group(stockProjector), w.topic); err != nil {
			return err
		}
		return w.pool.QueryRow(ctx, `select where (`+query+`)`).Scan()
	}))
	w.t.Logf("%s: %.1f s", what, time.Since(started).Seconds())
}

// expectBoundedMemory reads the peak of resident memory, as Linux keeps it.
func (w *world) expectBoundedMemory(instance *process.Process) {
	w.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", instance.PID()))
	require.NoError(w.t, err)
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	require.NotNil(w.t, peak)
	kib, err := strconv.Atoi(string(peak[1]))
	require.NoError(w.t, err)
	w.t.Logf("peak memory: %d MiB", kib>>10)
	assert.Less(w.t, kib>>10, memoryCapMiB)
}

func TestGrowthBehindOneMissingEvent(t *testing.T) {
	const held = 500_000
	w := growthWorld(t)
	w.sendMany(held, func(n int) sample.Event { return sample.Increased("A", 2+n, 1) })
	instance := w.start()
	w.timed("500,000 events held", `true`)
	w.expect(`select count(*) from holdfast.pending`, fmt.Sprint(held))

	w.send(sample.Created("A", 1))
	w.timed("500,000 events released", fmt.Sprintf(`select quantity = %d from stock`, held))
	w.expectUnsettled()
	w.expectBoundedMemory(instance)
}

func TestGrowthOfHeldKeys(t *testing.T) {
	const keys = 1_000_000
	healthy := history.History{Seed: 1, Count: 200_000, Keys: 10_000}
	for _, held := range []int{0, keys} {
		w := growthWorld(t)
		w.sendMany(held, func(n int) sample.Event { return sample.Increased(fmt.Sprint("held-", n, "-"), 2, 1) })
		instance := w.start()
		w.timed(fmt.Sprint(held, " keys held"), `true`)
		w.expect(`select count(*) from holdfast.pending`, fmt.Sprint(held))

		require.NoError(t, instance.Freeze()) // so that the time is the consumer's alone
		require.NoError(t, w.broker.ProduceAll(w.ctx(), healthy.Records(w.topic)))
		require.NoError(t, instance.Signal(syscall.SIGCONT))
		w.timed("200,000 healthy events beside them", `true`)
		require.NoError(t, healthy.Expected().Check(w.ctx(), w.pool))
		w.expectBoundedMemory(instance)
		w.stop(instance)
	}
}

func TestGrowthOfFailuresThatOneRetryRecovers(t *testing.T) {
	const keys = 200_000
	w := growthWorld(t)
	key := func(n int) string { return fmt.Sprint("failed-", n, "-") }
	tool := func(args ...string) []byte {
		started := time.Now()
		out, err := binaries.Command("holdfast", w.env, args...).Output()
		require.NoError(t, err, "%s", out)
		t.Logf("holdfast %s: %.2f s", args[0], time.Since(started).Seconds())
		return out
	}
	w.sendMany(keys, func(n int) sample.Event { return sample.Created(key(n), 1) })
	w.sendMany(keys, func(n int) sample.Event { return sample.Decreased(key(n), 2, 1) })
	instance := w.start()
	w.timed("200,000 events failed", `true`)

	var status struct{ Causes []struct{ Count int } }
	require.NoError(t, json.Unmarshal(tool("status", "--json"), &status))
	require.Len(t, status.Causes, 1)
	assert.Equal(t, keys, status.Causes[0].Count)

	// A deletion that overtook its key's decrease would make that fail again.
	w.exec(`update stock set quantity = 1`)
	require.NoError(t, instance.Freeze()) // so that the deletions are read during the retry
	w.sendMany(keys, func(n int) sample.Event { return sample.Deleted(key(n), 3) })
	require.NoError(t, instance.Signal(syscall.SIGCONT))
	tool("retry", "--reason", "failed", "--why", "recounted")
	w.timed("the rest recovered", `not exists (select from holdfast.pending)`)
	w.expect(`select count(*) from stock`, "0")
	w.expectBoundedMemory(instance)
}

func TestGrowthOfACompressedBacklogOnASlowDatabase(t *testing.T) {
	const records = 10_000
	w := growthWorld(t)
	padding := strings.Repeat("x", 150_000)
	w.sendMany(records, func(n int) sample.Event { return sample.Created(fmt.Sprint(n, "-"), 1).With("padding", padding) })
	instance := w.startWatched()
	instance.proxy.Trap(func(m pgproxy.Message) bool {
		if pgproxy.Committed(m) {
			time.Sleep(200 * time.Millisecond)
		}
		return false
	})
	w.timed("1.5 GB in records of 150 KB", `true`)
	w.expect(`select count(*) from stock`, fmt.Sprint(records))
	w.expectBoundedMemory(instance.Process)
}

func TestGrowthOfRecordsPastTheLimits(t *testing.T) {
	const copies = 10
	w := growthWorld(t)
	event, huge := sample.Created("A", 1), strings.Repeat("x", 7<<20)
	deep := bytes.Replace(event.With("nested", json.RawMessage("[]")).JSON(), []byte("[]"), bytes.Repeat([]byte("["), 7<<20), 1)
	for range copies {
		w.sendTo(0, event.With("padding", huge+huge).JSON(), event.WithID(huge).JSON(), event.With("stock_id", huge).JSON(), deep)
	}
	instance := w.start()
	w.timed("40 records of 7 to 14 MiB refused", `true`)
	w.expect(`select reason, count(*) from holdfast.unsettled group by 1`, fmt.Sprint("too_large | ", 4*copies))
	w.expectBoundedMemory(instance)
}
