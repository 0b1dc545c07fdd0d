package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
)

func TestAStartThatDeclaresAnotherOrderIsRefused(t *testing.T) {
	t.Parallel()
	g := newRig(t, recording("c", handlers.Contiguous, nil), inbox.Settings{})
	for _, order := range []handlers.Order{
		handlers.Latest, handlers.Contiguous.FromZero(), handlers.Contiguous.WholeFeed(), handlers.Contiguous.SharedSequence(),
	} {
		_, err := inbox.Open(t.Context(), g.pool, recording("c", order, nil), inbox.Settings{})
		require.ErrorIs(t, err, inbox.ErrRefused)
		assert.ErrorContains(t, err, handlers.Contiguous.String())
	}
}

func TestAHeldEventSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	g := newRig(t, recording("contiguous", handlers.Contiguous.FromZero(), failAsTold), inbox.Settings{})
	g.deliver(numbered("a", 2, ""), numbered("b", 0, "return"), numbered("b", 4, ""))
	g.beside(recording("chained", handlers.Chained, nil), inbox.Settings{}).deliver(
		msg{ID: "c3", Key: "c", Seq: 3}, msg{ID: "c9", Key: "c", Seq: 9, Prev: 7}, msg{ID: "c12", Key: "c", Seq: 12, Prev: 9})
	assert.Equal(t, []string{
		"a2 0 waits for sequence 0, which has not arrived",
		"b4 0 waits for sequence 0, which is parked (failed)",
		"c12 7 waits for sequence 7, which has not arrived",
		"c9 7 waits for sequence 7, which has not arrived",
	}, g.texts(`select concat_ws(' ', event_id, waiting_for, detail) from holdfast.unsettled where state = 'held' order by event_id`))
}

func TestAHeldEventKeepsItsRecordAndItsTimes(t *testing.T) {
	t.Parallel()
	var seen handlers.Event[note]
	g := newRig(t, recording("c", handlers.Contiguous, func(_ context.Context, _ *handlers.Tx, e handlers.Event[note]) error {
		seen = e
		return nil
	}), inbox.Settings{})
	record := event.Record{
		Topic: "t", Partition: 3, Offset: 9, Key: []byte{0xff, 0}, Timestamp: time.UnixMilli(1234),
		Headers: []event.Header{{Key: "\xfe", Value: []byte{0}}, {Key: "null"}, {Key: "empty", Value: []byte{}}},
		Value: []byte("\ufeff" + `{"id":"a2","key":"a","producer":"P","seq":2,"occurred_at":"2027-01-02T09:00:00.123456789+09:00",
			"payload":{"do":"it","unused":"\u0000\ud800"}}`),
	}
	receivedAt := time.UnixMicro(5678)
	item, err := g.inbox.Decode(t.Context(), record, receivedAt)
	require.NoError(t, err)
	require.NoError(t, g.try([]*inbox.Item{item}))
	g.deliver(numbered("a", 1, ""))
	assert.Equal(t, record, *seen.Record)
	assert.Equal(t, "2027-01-02T09:00:00.123456789+09:00", seen.OccurredAt.Format(time.RFC3339Nano))
	assert.Equal(t, receivedAt, seen.ReceivedAt)
}

func TestAnInstanceThatKnowsAnEventTakesItUp(t *testing.T) {
	t.Parallel()
	old := newRig(t, recording("c", handlers.Contiguous, nil), inbox.Settings{})
	require.NoError(t, old.try(old.raw(
		`{"id":"a1","key":"a","producer":"P","seq":1,"type":"noise"}`,
		`{"id":"b1","key":"b","producer":"P","seq":1,"type":"counted","payload":{"n":20}}`,
		`{"id":"c1","key":"c","producer":"P","seq":1,"schema_version":2}`)))
	old.deliver(numbered("a", 2, ""), numbered("b", 2, ""))
	old.catchUp()
	require.Equal(t, []string{
		"a1 parked unknown_type 0", "a2 held predecessor 0", "b1 parked unknown_type 0", "b2 held predecessor 0", "c1 parked unknown_version 0",
	}, old.unsettled())

	type counted struct{ N int }
	r := recording("c", handlers.Contiguous, nil)
	r.Ignore("no*") // matches noted too, whose unknown version must not vanish
	handlers.Upcast(r, "counted", 1, func(c counted) (counted, error) { return counted{c.N + 1}, nil })
	handlers.Upcast(r, "counted", 2, func(c counted) (counted, error) { return counted{c.N * 2}, nil })
	handlers.On(r, "counted", 3, func(_ context.Context, tx *handlers.Tx, e handlers.Event[counted]) error {
		tx.Queue(`insert into effects (id) values ($1)`, fmt.Sprint(e.Payload.N, " at version ", e.Version))
		return nil
	})
	old.beside(r, inbox.Settings{}).catchUp()
	assert.ElementsMatch(t, []string{"a2", "42 at version 3", "b2"}, old.effects())
	assert.Equal(t, []string{"c1 parked unknown_version 0"}, old.unsettled())
}

func TestADecodersTroubleParksNothing(t *testing.T) {
	t.Parallel()
	r := handlers.New("c", handlers.Arrival, event.DecoderFunc(func(context.Context, *event.Record, event.Settings) (event.Envelope, error) {
		return event.Envelope{}, errors.Join(event.ErrUnavailable, errors.New("no registry"))
	}))
	_, err := newRig(t, r, inbox.Settings{}).inbox.Decode(t.Context(), event.Record{Value: []byte("x")}, time.Now())
	assert.ErrorIs(t, err, event.ErrUnavailable)
}

func TestAnUnreadableRecordIsStoredOnceHoweverOftenItIsRead(t *testing.T) {
	t.Parallel()
	g := newRig(t, recording("c", handlers.Contiguous, nil), inbox.Settings{})
	items := g.raw(`{`, `{`, `{"id":"x","key":"a","producer":"P"}`, `{"id":"y","key":"a","producer":"P","seq":0}`)
	require.NoError(t, g.try(items))
	require.NoError(t, g.try(items))
	assert.Len(t, g.unsettled(), 4)
	assert.Equal(t, "the event has no sequence at seq", g.detail("x"))
	assert.Contains(t, g.detail("y"), "numbers start at 1")
}

func TestALostCommitIsNoticed(t *testing.T) {
	t.Parallel()
	g := newRig(t, recording("c", handlers.Contiguous, nil), inbox.Settings{})
	g.deliver(numbered("a", 1, ""))
	g.exec(`update holdfast.lane set commits = commits - 1 where commits > 0`)
	_, err := g.inbox.Due(t.Context())
	assert.ErrorIs(t, err, inbox.ErrOutdated)
	assert.ErrorIs(t, g.inbox.Save(t.Context(), nil), inbox.ErrOutdated)
	assert.ErrorIs(t, g.try(g.items(numbered("b", 1, ""))), inbox.ErrOutdated)
	assert.Equal(t, []string{"a1"}, g.effects())
}

func TestRetentionKeepsWhatIsStillNeeded(t *testing.T) {
	t.Parallel()
	g := newRig(t, recording("c", handlers.Contiguous, nil), inbox.Settings{Retention: time.Hour})
	settled := []msg{numbered("a", 1, ""), numbered("a", 2, ""), numbered("b", 1, "")}
	unsettled := []msg{numbered("a", 4, ""), numbered("b", 1, "conflicting")}
	g.deliver(append(settled, unsettled...)...)
	g.exec(`update holdfast.inbox set received_at = now() - interval '3 hours'`)
	sweep := func(caughtUpAt time.Time) int64 {
		point := inbox.Point{Partition: inbox.Partition{Topic: "t"}, CaughtUpAt: caughtUpAt}
		_, err := g.inbox.Claim(t.Context(), []inbox.Point{point})
		require.NoError(t, errors.Join(err, g.inbox.Save(t.Context(), []inbox.Point{point})))
		removed, err := g.inbox.Sweep(t.Context(), []string{"t"})
		require.NoError(t, err)
		return removed
	}
	assert.Zero(t, sweep(time.Time{}), "never caught up")
	assert.Zero(t, sweep(time.Now().Add(-150*time.Minute)), "down since before they were an hour old")
	assert.EqualValues(t, 2, sweep(time.Now()), "a1 and a2; b1 has a conflict")

	g.deliver(append(settled, unsettled...)...)
	assert.Equal(t, []string{"a1", "a2", "b1"}, g.effects())
	assert.Equal(t, []string{"a4 held predecessor 0", "b1 parked conflict 0"}, g.unsettled())
}

func TestAnItemKeepsNothingOfItsFetchsMemory(t *testing.T) {
	t.Parallel()
	decoder := event.DecoderFunc(func(_ context.Context, r *event.Record, _ event.Settings) (event.Envelope, error) {
		payload, inHeader := r.Header("payload")
		if !inHeader {
			payload = r.Value[1:]
		}
		return event.Envelope{ID: string(r.Key), Type: "noted", Payload: payload}, nil
	})
	r := handlers.New("c", handlers.Independent, decoder)
	handlers.On(r, "noted", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[int]) error {
		tx.Queue(`insert into effects (id) values ($1)`, fmt.Sprintf("%s %s %d", e.Record.Key, e.Record.Value, e.Payload))
		return nil
	})
	g := newRig(t, r, inbox.Settings{})

	var records []event.Record
	var want []string
	for n := range 500 {
		record := event.Record{Key: fmt.Append(nil, "k", n), Value: fmt.Append(nil, "v", n)}
		if n%3 == 0 {
			record.Value, record.Headers = []byte{}, []event.Header{{Key: "payload", Value: fmt.Append(nil, n)}}
		}
		records, want = append(records, record), append(want, fmt.Sprintf("%s %s %d", record.Key, record.Value, n))
	}
	items := make([]*inbox.Item, len(records))
	_, err := g.inbox.DecodeAll(t.Context(), items, records, time.Now(), 3)
	require.NoError(t, err)
	for _, record := range records {
		header, _ := record.Header("payload")
		clear(header)
		clear(record.Key)
		clear(record.Value)
	}
	require.NoError(t, g.try(items))
	assert.Equal(t, want, g.effects())
}
