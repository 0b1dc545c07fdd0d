package integration

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

func TestARebuildKeepsDecisionsUnderEachContract(t *testing.T) {
	t.Parallel()
	for _, orders := range [][2]handlers.Order{
		{handlers.Chained, handlers.Chained}, {handlers.Latest, handlers.Latest}, {handlers.Arrival, handlers.Arrival},
		{handlers.Independent, handlers.Independent}, {handlers.Arrival, handlers.Contiguous}, {handlers.Contiguous, handlers.Independent},
	} {
		t.Run(strings.Fields(orders[0].String())[0]+" to "+strings.Fields(orders[1].String())[0], func(t *testing.T) {
			w := newRebuilds(t)
			w.order = orders[0]
			w.run("v1", "", "skip", "wrong", "stuck")
			w.sendTo(0, said("S", 1, "skip"), said("S", 2, "s2"), nil, said("D", 1, "wrong"), said("B", 1, "stuck"))
			w.expect(`select count(*) from holdfast.unsettled where state = 'parked'`, "3")
			w.act(inbox.Skip, inbox.Filter{EventID: "S1"}, false)
			w.act(inbox.Discard, inbox.Filter{EventID: "D1"}, false)
			w.sendTo(0, said("D", 1, "right"))
			w.expectTexts("v1", "S | s2", "D | right")
			w.order = orders[1]
			w.run("v2", "v1")
			assert.Equal(t, 1, w.swap(swapTo("v2")).Inherited)
			w.sendTo(0, said("S", 1, "skip"), said("D", 1, "wrong"), said("S", 3, "s3"))
			w.expectTexts("texts", "S | s2 s3", "D | right", "B | stuck")
			w.expectSent("s2", "s3", "right", "stuck")
			w.expectStuck()
		})
	}
}

func TestAnActionDuringTheSwapSaysThatItCameTooLate(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "", "bad")
	w.sendTo(0, said("G", 2, "g2"), said("S", 1, "bad"))
	w.expect(`select count(*) from holdfast.unsettled`, "2")
	w.run("v2", "v1", "bad")
	w.expect(`select count(*) from holdfast.unsettled`, "4")

	operator := inbox.NewOperator(w.otherPool(2, "late"))
	unlock := w.lock("v3")
	reports := make(chan inbox.Report, 2)
	var swapping sync.WaitGroup
	swapping.Go(func() {
		s := swapTo("v2")
		s.SQL += "; set local lock_timeout = 0; select from v3"
		_, err := w.operator.Swap(t.Context(), s)
		assert.NoError(t, err)
	})
	w.expect(`select count(*) from pg_locks where database = (select oid from pg_database where datname = current_database())
		and relation = 'v3'::regclass and not granted`, "1")
	for verb, key := range map[inbox.Verb]string{inbox.AcceptGap: "G", inbox.Skip: "S"} {
		go func() {
			report, err := operator.Act(t.Context(), inbox.Request{Verb: verb, Filter: inbox.Filter{Consumer: "v1", Key: key}, Intent: onCall})
			assert.NoError(t, err)
			reports <- report
		}()
	}
	w.expect(`select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock' and application_name = 'late'`, "2")
	unlock()
	swapping.Wait()
	for range 2 {
		report := <-reports
		assert.Equal(t, [2]int{0, 1}, [2]int{report.Done, report.Changed}, "done, and changed meanwhile")
	}
}

func TestAForcedRetryThatTheRebuildCannotRunIsRepeatedOnce(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "")
	w.sendTo(0, said("F", 1, "1"), said("F", 1, "forced"))
	w.expectStuck("v1 | F1 | conflict")
	w.act(inbox.Retry, inbox.Filter{Consumer: "v1"}, true)
	w.expectTexts("v1", "F | 1 forced")

	r := handlers.New("v2", handlers.Contiguous, saidFormat)
	r.Rebuilds("v1")
	handlers.On(r, "said", 1, func(context.Context, *handlers.Tx, handlers.Event[struct {
		Text int `json:"text,string"`
	}]) error {
		return nil
	})
	w.embed(r)
	w.expect(`select detail like 'the forced retry failed%' from holdfast.unsettled`, "t")
	s := swapTo("v2")
	s.AcceptUnsettled, s.Timeout = 1, 10*time.Second
	report, err := w.operator.Swap(w.ctx(), s)
	require.NoError(t, err)
	assert.Equal(t, 1, report.OnlyInRebuild)
	w.expect(`select count(*) from holdfast.action where who = 'holdfast'`, "1")
}

func TestARebuildRepeatsAForcedConflictWhoseFirstCopyIsStuck(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "", "stuck")
	w.sendTo(0, said("F", 1, "stuck"), said("F", 1, "forced"))
	w.expectStuck("v1 | F1 | failed", "v1 | F1 | conflict")
	w.act(inbox.Retry, inbox.Filter{Reason: "conflict"}, true)
	w.expectTexts("v1", "F | forced")
	w.run("v2", "v1")
	w.expectTexts("v2", "F | forced")
	assert.Equal(t, 1, w.swap(swapTo("v2")).Inherited)
	w.expectSent("forced", "stuck")
}

func TestAfterASwapOtherContentUnderAnOldIDSendsItsMessages(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "", "wrong")
	w.sendTo(0, said("D", 1, "wrong"), said("D", 2, "d2"), said("F", 1, "f1"))
	w.expectTexts("v1", "F | f1")
	w.run("v2", "v1", "wrong")
	w.swap(swapTo("v2"))
	w.expectStuck("v2 | D1 | failed", "v2 | D2 | predecessor")
	w.act(inbox.Discard, inbox.Filter{EventID: "D1"}, false)
	w.sendTo(0, said("D", 1, "right"), said("F", 1, "forced"))
	w.expectStuck("v2 | F1 | conflict")
	w.act(inbox.Retry, inbox.Filter{EventID: "F1"}, true)
	w.expectTexts("texts", "D | right d2", "F | f1 forced")
	w.expectSent("f1", "right", "d2", "forced")
}

func TestARebuildCarriesOutWhatAStoppedLiveConsumerWasAsked(t *testing.T) {
	w := newRebuilds(t)
	live := w.run("v1", "", "skip", "wrong")
	w.sendTo(0, said("S", 1, "skip"), said("S", 2, "s2"), said("F", 1, "f1"), said("F", 1, "forced"), said("D", 1, "wrong"), said("D", 1, "right"))
	w.expectOffsetsInAll("6")
	require.NoError(t, live.stop())
	w.act(inbox.Skip, inbox.Filter{EventID: "S1"}, false)
	w.act(inbox.Retry, inbox.Filter{EventID: "F1"}, true)
	w.act(inbox.Discard, inbox.Filter{EventID: "D1", Reason: "failed"}, false)
	w.act(inbox.Retry, inbox.Filter{EventID: "D1"}, false)

	w.run("v2", "v1")
	report := w.swap(swapTo("v2"))
	assert.Equal(t, inbox.SwapReport{Action: report.Action, Replaced: "v1", Inherited: 3}, report)
	w.expectTexts("texts", "S | s2", "F | f1 forced", "D | right")
	w.expectSent("f1", "s2", "forced", "right")
	w.expectStuck()
}

func TestASwapRefusesAPausedRebuildAndRetiresItsRivals(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "", "stuck")
	w.sendTo(0, said("A", 1, "a1"), said("B", 1, "stuck"))
	w.expectStuck("v1 | B1 | failed")
	w.run("v2", "v1")
	rival := w.run("v3", "v1")
	w.expect(`select count(*) from holdfast.unsettled`, "3")
	w.expectTexts("v2", "A | a1")
	_, err := w.operator.Pause(w.ctx(), "v2", onCall)
	require.NoError(t, err)
	_, err = w.operator.Swap(w.ctx(), swapTo("v2"))
	require.ErrorContains(t, err, "is paused")
	_, err = w.operator.Resume(w.ctx(), "v2", onCall)
	require.NoError(t, err)

	w.swap(swapTo("v2"))
	w.expect(`select name from holdfast.consumer where successor is not null`, "v1", "v3")
	w.sendTo(0, said("A", 2, "a2"))
	w.expectSent("a1", "stuck", "a2")
	w.expectStuck()
	w.eventually(func(context.Context) error { return rival.Ready() })
}

func TestASwapWorksOverAPoolOfOne(t *testing.T) {
	w := newRebuilds(t)
	w.run("v1", "")
	w.sendTo(0, said("A", 1, "a"))
	w.expectTexts("v1", "A | a")
	w.run("v2", "v1")
	w.expectTexts("v2", "A | a")
	_, err := inbox.NewOperator(w.otherPool(1, "")).Swap(w.ctx(), swapTo("v2"))
	require.NoError(t, err)
}

func TestARebuildTellsFetchedEventsApart(t *testing.T) {
	w := newRebuilds(t)
	fetching := func(r *handlers.Registry, values ...[]byte) {
		r.FetchMissing(50*time.Millisecond, func(context.Context, handlers.Gap) (records []event.Record, _ error) {
			for _, value := range values {
				records = append(records, event.Record{Value: value})
			}
			return records, nil
		})
		w.embed(r)
	}
	fetching(w.declare("v1", "", "wrong"), said("A", 1, "a1"), said("W", 1, "wrong"), []byte("junk"))
	w.sendTo(0, said("A", 2, "a2"), said("W", 2, "w2"))
	w.expectTexts("v1", "A | a1 a2")
	w.expect(`select reason from holdfast.unsettled where state = 'parked'`, "malformed", "failed")
	w.act(inbox.Discard, inbox.Filter{State: "parked"}, false)

	fetching(w.declare("v2", "v1"), said("A", 1, "a1"))
	w.expectTexts("v2", "A | a1 a2")
	w.swap(swapTo("v2"))
	w.sendTo(0, said("W", 1, "wrong")) // the rebuild meets it only now
	w.expectOffsetsInAll("3")
	w.sendTo(0, said("W", 1, "right"))
	w.expectTexts("texts", "A | a1 a2", "W | right w2")
	w.expectSent("a1", "a2", "right", "w2")
}

func TestASwapWorksWithAnyDateStyle(t *testing.T) {
	w := newRebuilds(t)
	w.exec(`do $$ begin execute format('alter database %I set datestyle = german', current_database()); end $$`)
	w.pool.Reset()
	w.run("v1", "", "stuck")
	w.sendTo(0, said("A", 1, "stuck"))
	w.expectStuck("v1 | A1 | failed")
	w.run("v2", "v1")
	w.swap(swapTo("v2"))
	w.expectSent("stuck")
}
