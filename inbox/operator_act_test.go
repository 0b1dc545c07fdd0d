package inbox_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
)

func TestOperatorReleasesAFailedKey(t *testing.T) {
	for _, order := range []handlers.Order{handlers.Contiguous, handlers.Chained, handlers.Latest, handlers.Arrival} {
		t.Run(order.String(), func(t *testing.T) {
			d := newDesk(t, order)
			d.deliver(noted("A", 1, "bad"), noted("A", 2, "ok"), noted("B", 1, "bad"), noted("B", 2, "ok"), noted("C", 1, "bad"), noted("C", 2, "ok"))

			d.act(inbox.Skip, inbox.Filter{EventID: "A1"})
			d.act(inbox.Discard, inbox.Filter{EventID: "B1"})
			d.deliver(noted("A", 1, "bad"), noted("B", 1, "bad"))
			d.fixed.Store(true)
			assert.Equal(t, inbox.Report{Matched: 2, Done: 1, Needless: 1}, d.act(inbox.Retry, inbox.Filter{Key: "C"}))

			if order == handlers.Latest || order == handlers.Arrival { // no number is owed
				d.expectEffects("A2 ok", "B2 ok", "C1 bad", "C2 ok")
			} else {
				d.expectUnsettled("B2 predecessor")
				d.deliver(noted("B", 1, "corrected"), noted("B", 1, "bad"))
				d.expectEffects("A2 ok", "C1 bad", "C2 ok", "B1 corrected", "B2 ok")
			}
			d.expectUnsettled()
		})
	}
}

func TestOperatorUnderIndependent(t *testing.T) {
	d := newDesk(t, handlers.Independent)
	d.deliver(noted("A", 1, "bad"), noted("A", 2, "bad"), noted("A", 3, "bad"))
	require.Len(t, d.story("A").Timelines, 3)
	assert.EqualValues(t, 1, d.story("A").Timelines[0].Waiting.Total)
	d.act(inbox.Skip, inbox.Filter{EventID: "A1"})
	d.ask(inbox.Request{Verb: inbox.Discard, Filter: inbox.Filter{EventID: "A2"}})
	d.deliver(noted("A", 2, "corrected")) // before any instance has seen the discard
	d.work()
	d.fixed.Store(true)
	d.act(inbox.Retry, inbox.Filter{})
	d.expectEffects("A2 corrected", "A3 bad")
	assert.Empty(t, d.rows(`select id from holdfast.stream`))
}

func TestOperatorSkipsAHeldEventOnlyInItsTurn(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("A", 2, "ok"), noted("A", 3, "ok"))
	d.act(inbox.Skip, inbox.Filter{EventID: "A2"})
	d.expectUnsettled("A2 predecessor", "A3 predecessor")
	assert.Equal(t, inbox.Report{Matched: 1, Needless: 1}, d.act(inbox.Skip, inbox.Filter{EventID: "A2"}))
	d.deliver(noted("A", 1, "ok"))
	d.expectEffects("A1 ok", "A3 ok")
}

func TestOperatorRetryLeavesASkipStanding(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("A", 1, "bad"), noted("A", 2, "ok"), noted("B", 1, "bad"))
	d.fixed.Store(true)
	d.ask(inbox.Request{Verb: inbox.Skip, Filter: inbox.Filter{EventID: "A1"}}) // no instance has seen it yet
	assert.Equal(t, inbox.Report{Matched: 2, Done: 1, Needless: 1}, d.act(inbox.Retry, inbox.Filter{Reason: "failed"}))
	assert.ElementsMatch(t, []string{"A2", "B1"}, d.rows(`select id from effect`))
	d.expectUnsettled()
}

func TestOperatorSkipsALongLineWithoutReleasingIt(t *testing.T) {
	d := newDesk(t, handlers.Arrival)
	events := []string{noted("A", 1, "bad")}
	for n := 2; n <= 2100; n++ {
		events = append(events, noted("A", n, "ok"))
	}
	d.deliver(events...)
	intent := onCall
	intent.Progress = func(int, int) { d.work() }
	assert.Equal(t, 2100, d.ask(inbox.Request{Verb: inbox.Skip, Filter: inbox.Filter{Key: "A"}, Intent: intent}).Done)
	d.expectEffects()
	d.expectUnsettled()
}

func TestOperatorForcesWhatHasNoPlace(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("A", 1, "first"), noted("A", 1, "second"), notedAs("X", "A", 1, 0, "third"), notedAs("Y", "A", 1, 0, "fourth"), "not json")
	assert.Equal(t, inbox.Report{Matched: 4, Done: 1, NeedForce: 3}, d.act(inbox.Retry, inbox.Filter{}))
	d.expectUnsettled("A1 conflict", "X sequence_taken", "Y sequence_taken", "malformed")

	d.act(inbox.Skip, inbox.Filter{EventID: "Y"})
	d.act(inbox.Discard, inbox.Filter{Reason: "malformed"})
	d.ask(inbox.Request{Verb: inbox.Retry, Filter: inbox.Filter{Key: "A"}, Force: true})
	d.work()
	d.deliver(noted("A", 1, "second"), notedAs("X", "A", 1, 0, "third"), notedAs("Y", "A", 1, 0, "fourth"), noted("A", 2, "ok"))
	d.expectEffects("A1 first", "A1 second", "X third", "A2 ok")
	d.expectUnsettled()
}

func TestOperatorDiscardLetsARivalHaveTheNumber(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("A", 1, "bad"), notedAs("X", "A", 1, 0, "rival"), noted("A", 2, "ok"))
	d.act(inbox.Discard, inbox.Filter{EventID: "A1"})
	d.expectEffects("X rival", "A2 ok")
	d.expectUnsettled()
}

func TestOperatorGivesADiscardedIDToOneConflict(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("A", 1, "bad"), noted("A", 1, "second"), noted("A", 1, "third"))
	d.act(inbox.Discard, inbox.Filter{Reason: "failed"})
	assert.Equal(t, inbox.Report{Matched: 2, Done: 1, Changed: 1}, d.act(inbox.Retry, inbox.Filter{}))
	d.deliver(noted("A", 1, "bad"), noted("A", 1, "second"), notedAs("A1", "A", 2, 1, "fourth"))
	d.expectEffects("A1 second")
	d.expectUnsettled("A1 conflict", "A1 conflict")
}

func TestOperatorForcesNoCorrectionPastItsOwnNumber(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("A", 1, "bad"), noted("A", 1, "corrected"), noted("A", 2, "ok"))
	d.deliver(noted("B", 1, "bad"), noted("B", 1, "corrected"), noted("B", 2, "ok"))
	d.act(inbox.Discard, inbox.Filter{Reason: "failed"})
	d.act(inbox.AcceptGap, inbox.Filter{Key: "B"})
	for _, key := range []string{"A", "B"} {
		d.ask(inbox.Request{Verb: inbox.Retry, Filter: inbox.Filter{Key: key}, Force: true})
		d.work()
	}
	d.expectEffects("B2 ok", "A1 corrected", "A2 ok", "B1 corrected")
	d.expectUnsettled()
}

func TestOperatorAcceptsOnlyTheFirstGap(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("A", 1, "ok"), noted("A", 4, "ok"), noted("A", 6, "ok"), noted("B", 1, "bad"), noted("B", 3, "ok"))
	assert.Equal(t, inbox.Report{Matched: 2, Done: 1, Needless: 1}, d.act(inbox.AcceptGap, inbox.Filter{Consumer: "c"}))
	d.deliver(noted("A", 2, "late"))
	d.expectEffects("A1 ok", "A4 ok")
	d.expectUnsettled("A2 sequence_taken", "A6 predecessor", "B1 failed", "B3 predecessor")
	assert.Equal(t, []inspect.Range{{First: 2, Last: 3}}, d.story("A").Timelines[0].Skipped)
}

func TestOperatorLeavesAloneWhatChangedMeanwhile(t *testing.T) {
	for verb, change := range map[inbox.Verb]string{
		inbox.Discard:   `update holdfast.pending set attempts = 1`,
		inbox.AcceptGap: `update holdfast.stream set position = 2`,
	} {
		t.Run(string(verb), func(t *testing.T) {
			d := newDesk(t, handlers.Contiguous)
			d.deliver(noted("A", 1, "ok"), noted("A", 4, "ok"))
			other, err := d.pool.Begin(t.Context())
			require.NoError(t, err)
			defer other.Rollback(t.Context())
			_, err = other.Exec(t.Context(), `select from holdfast.stream for update; `+change)
			require.NoError(t, err)

			report := make(chan inbox.Report, 1)
			go func() { report <- d.ask(inbox.Request{Verb: verb, Filter: inbox.Filter{Key: "A"}}) }()
			require.Eventually(t, func() bool {
				return len(d.rows(`select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`)) > 0
			}, time.Minute, 10*time.Millisecond)
			require.NoError(t, other.Commit(t.Context()))
			assert.Equal(t, inbox.Report{Matched: 1, Changed: 1}, <-report)
			d.expectUnsettled("A4 predecessor")
		})
	}
}

func TestOperatorsRaceTrafficAndEachOther(t *testing.T) {
	const keys, length = 150, 8
	d := newDesk(t, handlers.Contiguous)
	round := func(sequence int, text string) (events []string) {
		for k := range keys {
			events = append(events, noted(fmt.Sprintf("k%d-", k), sequence, text))
		}
		return events
	}
	d.deliver(round(1, "bad")...)
	d.fixed.Store(true)

	var all sync.WaitGroup
	for _, instance := range []*desk{d, d.instance()} {
		all.Go(func() {
			for sequence := 2; sequence <= length; sequence++ {
				instance.deliver(append(round(sequence, "ok"), round(1, "bad")...)...)
				instance.work()
			}
		})
	}
	for _, verb := range []inbox.Verb{inbox.Retry, inbox.Retry, inbox.Skip} {
		all.Go(func() {
			for k := range keys / 3 {
				d.ask(inbox.Request{Verb: verb, Filter: inbox.Filter{Key: fmt.Sprintf("k%d-", k), Reason: "failed"}})
			}
			d.ask(inbox.Request{Verb: verb, Filter: inbox.Filter{Reason: "failed"}})
		})
	}
	all.Wait()
	d.work()

	d.expectUnsettled()
	assert.Equal(t, []string{fmt.Sprintf("%d | %[1]d", keys*length)}, d.rows(`
		select count(*), count(distinct (key, sequence)) from (
			select key, sequence from effect
			union all select key, first from holdfast.skipped join holdfast.stream on id = stream) settled`),
		"each event is applied or skipped, once")
	assert.Empty(t, d.rows(`
		select id from (select id, sequence - lag(sequence) over (partition by key order by n) as step from effect) e where step <> 1`))
}

func TestOperatorDryRunsAndRefusalsChangeNothing(t *testing.T) {
	d := newDesk(t, handlers.Contiguous)
	d.deliver(noted("A", 1, "bad"), noted("B", 2, "ok"))
	const state = `select xmin from holdfast.pending union all select xmin from holdfast.stream union all select xmin from holdfast.action`
	before, all := d.rows(state), inbox.Filter{Consumer: "c"}

	for verb, want := range map[inbox.Verb]int{inbox.Retry: 1, inbox.Skip: 2, inbox.Discard: 2, inbox.AcceptGap: 1} {
		report, err := d.Act(t.Context(), inbox.Request{Verb: verb, Filter: all, Intent: inbox.Intent{DryRun: true}})
		require.NoError(t, err)
		assert.Equal(t, want, report.Done, verb)
	}
	for _, bad := range []inbox.Request{
		{Verb: inbox.Discard, Intent: onCall},
		{Verb: "drop", Filter: all, Intent: onCall},
		{Verb: inbox.Skip, Filter: all, Force: true, Intent: onCall},
		{Verb: inbox.Skip, Filter: all, Intent: inbox.Intent{Who: "on-call", Why: "..."}},
		{Verb: inbox.Skip, Filter: inbox.Filter{Reason: "faild"}, Intent: onCall},
		{Verb: inbox.Skip, Filter: inbox.Filter{ID: "A1"}, Intent: onCall},
	} {
		_, err := d.Act(t.Context(), bad)
		assert.ErrorIs(t, err, inbox.ErrBadRequest, "%+v", bad)
	}
	assert.Zero(t, d.act(inbox.Discard, inbox.Filter{Key: "A", Revision: "1"}).Matched)
	assert.Equal(t, before, d.rows(state))
}
