package integration

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

func TestARebuildIsSwappedInUnderTraffic(t *testing.T) {
	w := newRebuilds(t)
	live := w.run("v1", "")
	producer, err := w.broker.Client()
	require.NoError(t, err)
	defer producer.Close()
	w.expect(`select count(*) from holdfast.resume`, fmt.Sprint(partitions))

	const keys = 20
	var sent atomic.Int64
	var traffic sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer traffic.Wait()
	defer stop()
	traffic.Go(func() {
		for n := 1; ctx.Err() == nil; n++ {
			var records []*kgo.Record
			for k := range keys {
				key := fmt.Sprint(k, "/")
				record := &kgo.Record{Topic: w.topic, Key: []byte(key), Value: said(key, n, fmt.Sprint(key, n))}
				records = append(records, record, new(*record))
			}
			assert.NoError(t, producer.ProduceSync(t.Context(), records...).FirstErr())
			sent.Add(keys)
			time.Sleep(20 * time.Millisecond)
		}
	})
	traffic.Go(func() {
		for seen, now := 0, 0; ctx.Err() == nil; seen = now {
			assert.NoError(t, w.pool.QueryRow(t.Context(), `select count(*) from texts`).Scan(&now))
			assert.GreaterOrEqual(t, now, seen, "readers went back in time")
			time.Sleep(2 * time.Millisecond)
		}
	})

	w.expect(`select count(*) > 500 from v1`, "t")
	w.run("v2", "v1")
	report := w.swap(swapTo("v2"))
	assert.Zero(t, report.OnlyInRebuild+report.OnlyInLive)
	var atSwap int
	require.NoError(t, w.pool.QueryRow(w.ctx(), `select count(*) from v1`).Scan(&atSwap))
	w.expect(fmt.Sprintf(`select count(*) > %d from texts`, atSwap+500), "t")
	stop()
	traffic.Wait()

	all := fmt.Sprintf("%d | %[1]d", sent.Load())
	w.expect(`select count(*), count(distinct text) from texts`, all)
	w.expect(`select count(*), count(distinct text) from (`+sentSQL+`) sent`, all)
	w.expect(`select count(*) from v1`, fmt.Sprint(atSwap))
	w.expectStuck()
	w.eventually(func(context.Context) error { return live.Ready() })
	outcome, err := inbox.NewWaiter(w.pool, "v1").Wait(w.ctx(), inbox.WaitFor{Key: "0/", Sequence: sent.Load() / keys})
	require.NoError(t, err)
	assert.Equal(t, inbox.WaitApplied, outcome)
	_, err = w.operator.Resume(w.ctx(), "v1", onCall)
	assert.ErrorContains(t, err, "never runs again")
}

func TestARebuildKeepsOperatorsDecisions(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "", "skip", "wrong", "later", "stuck")
	inLive := func(event, reason string) inbox.Filter {
		return inbox.Filter{Consumer: "v1", EventID: event, Reason: reason}
	}
	w.sendTo(0,
		said("S", 1, "skip"), said("S", 2, "s2"),
		said("D", 1, "wrong"), said("D", 2, "d2"),
		said("G", 1, "g1"), said("G", 4, "g4"),
		said("F", 1, "f1"), said("F", 1, "forced"), said("F", 1, "dropped"),
		said("L", 1, "later"), said("L", 2, "l2"),
		said("B", 1, "stuck"), said("B", 2, "b2"),
		[]byte("junk"))
	w.expect(`select count(*) from holdfast.unsettled`, "12")
	w.act(inbox.Skip, inLive("S1", ""), false)
	w.act(inbox.Discard, inLive("D1", ""), false)
	w.act(inbox.AcceptGap, inLive("G4", ""), false)
	w.act(inbox.Skip, inLive("", "malformed"), false)
	var dropped string
	require.NoError(t, w.pool.QueryRow(w.ctx(), `select id::text from holdfast.unsettled where position('dropped' in value) > 0`).Scan(&dropped))
	w.act(inbox.Skip, inbox.Filter{ID: dropped}, false)
	w.act(inbox.Retry, inLive("F1", ""), true)
	w.sendTo(0, said("D", 1, "right"), said("G", 2, "late"))
	w.sendTo(1, said("S", 1, "skip"), said("D", 1, "wrong"))
	decided := []string{"S | s2", "D | right d2", "G | g1 g4", "F | f1 forced"}
	w.expectTexts("v1", decided...)

	// It has none of the bugs, so only the decisions can keep it from applying those events.
	w.run("v2", "v1")
	w.expectTexts("v2", decided...)
	w.expect(`select detail from holdfast.unsettled where consumer = 'v2' and event_id = 'B1'`, "waits until consumer v1 has settled it, or for the swap")
	w.act(inbox.Skip, inLive("L1", ""), false)
	w.expectTexts("v2", append(decided, "L | l2")...)

	report := w.swap(swapTo("v2"))
	assert.Equal(t, inbox.SwapReport{Action: report.Action, Replaced: "v1", Inherited: 3}, report)
	w.expectTexts("texts", append(decided, "L | l2", "B | stuck b2")...)
	w.expectStuck("v2 | G2 | sequence_taken")
	w.expectSent("s2", "right", "d2", "g1", "g4", "f1", "forced", "l2", "stuck", "b2")
}

func TestARefusedSwapChangesNothing(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "")
	w.sendTo(0, said("A", 1, "a1"), said("A", 2, "a2"))
	w.expectTexts("v1", "A | a1 a2")
	rebuild := w.run("v2", "v1")
	dry := swapTo("v2")
	dry.DryRun = true
	w.swap(dry)
	refused := func(s inbox.Swap, kind error, text string) {
		t.Helper()
		_, err := w.operator.Swap(w.ctx(), s)
		require.ErrorIs(t, err, kind)
		assert.ErrorContains(t, err, text)
	}
	withSQL := func(more string) inbox.Swap {
		s := swapTo("v2")
		s.SQL += more
		return s
	}
	refused(withSQL("; drop table missing"), inbox.ErrBadRequest, `"missing" does not exist`)
	refused(withSQL("; commit; select 1/0"), inbox.ErrBadRequest, "can't commit")
	refused(swapTo("v1"), inbox.ErrBadRequest, "not a rebuild")
	unlock := w.lock("only texts in access share mode")
	refused(swapTo("v2"), inbox.ErrNotReady, "locks")
	unlock()

	require.NoError(t, rebuild.stop())
	w.sendTo(0, said("A", 3, "a3"), said("A", 4, "a4"))
	w.expect(`select sum("offset") from holdfast.resume group by consumer`, "4", "2")
	hasty := swapTo("v2")
	hasty.Timeout = 2 * time.Second
	refused(hasty, inbox.ErrNotReady, "v2 has read 50% of what v1 has")
	w.sendTo(0, said("A", 5, "a5"))
	w.expectTexts("texts", "A | a1 a2 a3 a4 a5")
}

func TestEventsThatOnlyTheRebuildFailsOnNeedAcceptingAndAreNeverSentAgain(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "")
	w.sendTo(0, said("A", 1, "a1"), said("A", 2, "a2"), said("A", 3, "a3"))
	w.expectOffsetsInAll("3")
	w.exec(`delete from holdfast.inbox`) // as its retention would
	w.run("v2", "v1", "a2")
	w.expectStuck("v2 | A2 | failed", "v2 | A3 | predecessor")
	s := swapTo("v2")
	s.AcceptUnsettled = 1
	w.eventually(func(ctx context.Context) error {
		if report, err := w.operator.Swap(ctx, s); report.OnlyInRebuild != 2 || err == nil {
			return fmt.Errorf("got %+v and %w", report, err)
		}
		return nil
	})
	s.AcceptUnsettled = 2
	w.swap(s)
	w.expectTexts("texts", "A | a1")

	w.run("v3", "v2")
	assert.Equal(t, 2, w.swap(swapTo("v3")).Inherited)
	w.sendTo(0, said("A", 4, "a4"))
	w.expectTexts("texts", "A | a1 a2 a3 a4")
	w.expectSent("a1", "a2", "a3", "a4")
}

func TestARebuildNeedsTheHistoryOrASeed(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "")
	w.sendTo(0, said("A", 1, "a1"), said("A", 2, "a2"), said("A", 3, "a3"))
	w.expectTexts("v1", "A | a1 a2 a3")
	w.expire(1)
	err := w.run("v2", "v1").wait()
	require.ErrorIs(t, err, inbox.ErrRefused)
	assert.ErrorContains(t, err, "would start at offset 1")

	w.exec(`insert into v2 (key, text) values ('A', 'a1'), ('A', 'a2')`)
	_, err = w.operator.Seed(w.ctx(), inbox.Seed{Consumer: "v2", Query: `select key, count(*) from v2 group by key`, Intent: onCall})
	require.NoError(t, err)
	w.run("v2", "") // the database remembers that it is a rebuild
	w.swap(swapTo("v2"))
	w.expectTexts("texts", "A | a1 a2 a3")
	w.expectSent("a1", "a2", "a3")

	w.env["KAFKA_TOPICS"] = w.topic + ".compacted"
	require.NoError(t, w.broker.CreateTopic(w.ctx(), w.topics()[0], 1, map[string]string{"cleanup.policy": "compact"}))
	assert.ErrorContains(t, w.run("v3", "v2").wait(), "is compacted")
	assert.ErrorContains(t, w.run("v4", "v1").wait(), "another rebuild has replaced")
}

func TestWhatAReplacedConsumerHasLeftCanOnlyBeDiscarded(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "", "a1")
	w.sendTo(0, said("A", 1, "a1"))
	w.expectStuck("v1 | A1 | failed")
	_, err := w.operator.Seed(w.ctx(), inbox.Seed{Consumer: "v2", Query: `select 'A', 1`, Order: &handlers.Contiguous, Intent: onCall})
	require.NoError(t, err)
	w.run("v2", "v1")
	s := swapTo("v2")
	s.AcceptUnsettled = 1
	assert.Equal(t, 1, w.swap(s).OnlyInLive)

	report, err := w.operator.Act(w.ctx(), inbox.Request{Verb: inbox.Retry, Intent: onCall})
	require.NoError(t, err)
	assert.Zero(t, report.Matched)
	w.act(inbox.Discard, inbox.Filter{Consumer: "v1"}, false)
	w.expectStuck()
}
