package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/inbox"
)

func TestALiveConsumersOffsetsSayNothingOfAnotherTopic(t *testing.T) {
	for name, id := range map[string]string{"recreated": "gen_random_uuid()", "unknown": "null"} {
		t.Run(name, func(t *testing.T) {
			w := newRebuilds(t)
			live := w.run("v1", "")
			w.sendTo(0, said("A", 1, "a1"))
			w.expectOffsetsInAll("1")
			require.NoError(t, live.stop())
			w.exec(`update holdfast.resume set "offset" = 100, topic_id = ` + id)
			w.sendTo(0, said("A", 2, "a2"))
			w.run("v2", "v1")
			w.swap(swapTo("v2"))
			w.expectSent("a1", "a2")
		})
	}
}

func TestATopicRecreatedDuringARebuildLosesNoMessage(t *testing.T) {
	w := newRebuilds(t)
	live, rebuild := w.run("v1", ""), w.run("v2", "v1")
	w.sendTo(0, said("A", 1, "a1"))
	w.expectOffsetsInAll("2")
	w.recreateTopic(live, rebuild)
	w.sendTo(0, said("A", 2, "a2")) // at an offset that the live consumer has passed in the old topic
	w.exec(`create function dawdle() returns trigger language plpgsql as 'begin perform pg_sleep(0.5); return new; end';
		create trigger dawdle before update on holdfast.resume for each row when (old.topic_id <> new.topic_id) execute function dawdle()`)
	w.run("v2", "v1")
	w.swap(swapTo("v2"))
	w.expectSent("a1", "a2")
}

func TestAnEventThatOnlyTheRebuildGotFromTheOldTopicSendsItsMessages(t *testing.T) {
	w := newRebuilds(t)
	live, rebuild := w.run("v1", ""), w.run("v2", "v1")
	w.sendTo(0, said("A", 1, "a1"))
	w.expectOffsetsInAll("2")
	require.NoError(t, live.stop())
	w.sendTo(0, said("A", 2, "a2"))
	w.expect(`select consumer, event_id from holdfast.unsettled`, "v2 | A2")
	w.recreateTopic(rebuild)
	w.exec(`update holdfast.pending set received_at = received_at + interval '1 hour'`) // by a clock that is ahead
	w.sendTo(0, said("B", 1, "b1"), said("B", 2, "b2"), said("B", 3, "b3"))             // takes the live consumer past A2's offset
	w.run("v1", "")
	w.run("v2", "v1")
	w.expectOffsetsInAll("6")
	require.Equal(t, 1, w.swap(swapTo("v2")).Inherited)
	w.expectTexts("v2", "A | a1 a2", "B | b1 b2 b3")
	w.expectSent("a1", "a2", "b1", "b2", "b3")
}

func TestARebuildTakesNoEventForTheOldTopicsJunk(t *testing.T) {
	for name, parked := range map[string]int{"discarded": 0, "parked": 1} {
		t.Run(name, func(t *testing.T) {
			w := newRebuilds(t)
			live := w.run("v1", "")
			w.sendTo(0, []byte("junk"))
			w.expectOffsetsInAll("1")
			if parked == 0 {
				w.act(inbox.Discard, inbox.Filter{Consumer: "v1"}, false)
			}
			w.recreateTopic(live)
			w.sendTo(0, said("B", 1, "b1")) // at the junk's offset
			w.run("v1", "")
			w.run("v2", "v1")
			w.expectTexts("v2", "B | b1")

			swap := swapTo("v2")
			swap.AcceptUnsettled = parked
			report := w.swap(swap)
			assert.Equal(t, []int{0, parked}, []int{report.Inherited, report.OnlyInLive})
			w.expectSent("b1")
		})
	}
}

func TestADiscardOfTheOldTopicsJunkIsNotRepeatedOnAWaitingEvent(t *testing.T) {
	w := newRebuilds(t)
	live := w.run("v1", "")
	w.sendTo(0, []byte("junk"))
	w.expectOffsetsInAll("1")
	w.act(inbox.Discard, inbox.Filter{Consumer: "v1"}, false)
	w.recreateTopic(live)
	w.sendTo(0, said("B", 1, "b1"))
	w.run("v2", "v1")
	w.expect(`select consumer, event_id from holdfast.unsettled`, "v2 | B1")
	w.swap(swapTo("v2"))
	w.expectTexts("v2", "B | b1")
	w.expectSent("b1")
}

func TestACorrectionAtTheOffsetOfADiscardedEventTakesEffect(t *testing.T) {
	t.Parallel()
	for name, correct := range map[string]func(rebuilds, embedded){
		"before the rebuild": func(w rebuilds, live embedded) {
			w.recreateTopic(live)
			w.sendTo(0, said("D", 1, "right"), said("D", 2, "d2"))
			w.run("v1", "")
			w.expectTexts("v1", "D | right d2")
			w.run("v2", "v1")
			w.swap(swapTo("v2"))
		},
		"after the swap": func(w rebuilds, live embedded) {
			rebuild := w.run("v2", "v1")
			w.swap(swapTo("v2"))
			w.recreateTopic(live, rebuild)
			w.sendTo(0, said("D", 1, "right"))
			w.run("v2", "v1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRebuilds(t)
			live := w.run("v1", "", "wrong")
			w.sendTo(0, said("D", 1, "wrong"), said("D", 2, "d2"))
			w.expectStuck("v1 | D1 | failed", "v1 | D2 | predecessor")
			w.act(inbox.Discard, inbox.Filter{EventID: "D1"}, false)
			correct(w, live)
			w.expectTexts("v2", "D | right d2")
			w.expectSent("right", "d2")
		})
	}
}
