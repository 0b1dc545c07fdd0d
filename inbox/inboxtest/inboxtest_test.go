package inboxtest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox/inboxtest"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type deposit = handlers.Event[struct{ Cents int64 }]

func deposits(numbers ...int) (records []event.Record) {
	for _, n := range numbers {
		records = append(records, inboxtest.JSON(fmt.Sprintf(`{"id":"d%d","account":"A","n":%[1]d,"cents":%[1]d}`, n))...)
	}
	return records
}

// bank declares a consumer with a new handler for each database.
func bank(t *testing.T, order handlers.Order, handler func() func(context.Context, *handlers.Tx, deposit) error) inboxtest.Config {
	return inboxtest.Config{
		ServerURL: pgtest.Pool(t).Config().ConnString(),
		Schema:    `create table balance (cents bigint); insert into balance values (0)`,
		Consumer: func() *handlers.Registry {
			r := handlers.New("bank", order, handlers.JSON{ID: "id", Key: "account", Sequence: "n", DefaultType: "deposited"})
			handlers.On(r, "deposited", 1, handler())
			return r
		},
	}
}

// withInterest depends on the order of events, and fails the first attempt at 13 cents.
func withInterest() func(context.Context, *handlers.Tx, deposit) error {
	return func(_ context.Context, tx *handlers.Tx, e deposit) error {
		if e.Payload.Cents == 13 && e.Attempt == 1 {
			return errors.New("unlucky")
		}
		tx.Queue(`update balance set cents = 2 * cents + $1`, e.Payload.Cents)
		return nil
	}
}

func TestDeliverTellsOutcomes(t *testing.T) {
	t.Parallel()
	kit := inboxtest.New(t, bank(t, handlers.Contiguous, withInterest))
	assert.Equal(t, []string{"held predecessor"}, kit.Deliver(deposits(2)...))
	assert.Equal(t, []string{"d2 | held | predecessor"}, kit.Unsettled())
	assert.Equal(t, []string{"applied", "duplicate", "tombstone"}, kit.Deliver(append(deposits(1, 2), event.Record{})...))
	assert.Equal(t, []string{"4"}, kit.Rows(`select cents from balance`))
}

func TestRetrySkipsTheBackoff(t *testing.T) {
	t.Parallel()
	kit := inboxtest.New(t, bank(t, handlers.Arrival, withInterest))
	assert.Equal(t, []string{"retrying failed", "held predecessor"}, kit.Deliver(deposits(13, 1)...))
	kit.Retry()
	assert.Equal(t, []string{"27"}, kit.Rows(`select cents from balance`))
}

func TestReplayPassesASoundHandler(t *testing.T) {
	t.Parallel()
	for _, order := range []handlers.Order{handlers.Contiguous, handlers.Arrival} {
		inboxtest.Replay(t, bank(t, order, withInterest), deposits(1, 2, 3, 4, 5, 6, 7, 8), `select cents from balance`)
	}
}

// verdict keeps a failure to itself.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Errorf(format string, args ...any) { v.text += fmt.Sprintf(format, args...) }

func TestReplayCatchesStateInMemory(t *testing.T) {
	t.Parallel()
	config := bank(t, handlers.Contiguous, func() func(context.Context, *handlers.Tx, deposit) error {
		var total int64 // a rollback doesn't undo this
		return func(_ context.Context, tx *handlers.Tx, e deposit) error {
			total += e.Payload.Cents
			tx.Queue(`update balance set cents = $1`, total)
			return nil
		}
	})
	caught := &verdict{TB: t}
	inboxtest.Replay(caught, config, deposits(1, 2, 3, 4, 5, 6, 7, 8), `select cents from balance`)
	assert.Contains(t, caught.text, `once and in order: ["1"]`)
	assert.Contains(t, caught.text, `each rolled back once: ["2"]`)
	assert.Equal(t, 1, strings.Count(caught.text, "\nevent "), "one event is enough to show it")
}

func TestReplayCatchesStateThatARestartLoses(t *testing.T) {
	t.Parallel()
	config := bank(t, handlers.Contiguous, func() func(context.Context, *handlers.Tx, deposit) error {
		totals := map[int64]int64{} // a second run of an event does no harm
		return func(_ context.Context, tx *handlers.Tx, e deposit) error {
			n := e.Payload.Cents
			totals[n] = totals[n-1] + n
			tx.Queue(`update balance set cents = $1`, totals[n])
			return nil
		}
	})
	caught := &verdict{TB: t}
	inboxtest.Replay(caught, config, deposits(1, 2), `select cents from balance`)
	assert.Contains(t, caught.text, `with restarts: ["2"]`)
}

func TestReplayCatchesAnEventThatFailsOnItsSecondRun(t *testing.T) {
	t.Parallel()
	config := bank(t, handlers.Contiguous, func() func(context.Context, *handlers.Tx, deposit) error {
		var ran bool
		return func(context.Context, *handlers.Tx, deposit) error {
			if ran {
				return errors.New("seen before")
			}
			ran = true
			return nil
		}
	})
	caught := &verdict{TB: t}
	inboxtest.Replay(caught, config, deposits(1), `select cents from balance`)
	assert.Contains(t, caught.text, "d1 | parked | failed")
}

func TestReplayDoesNotPassOnAHistoryThatShowsNothing(t *testing.T) {
	t.Parallel()
	for cause, history := range map[string][]event.Record{
		"no event was applied": nil,
		"has no id":            append(deposits(1), inboxtest.JSON(`{"event_id":"d2"}`)...),
		"waits for sequence 2": deposits(1, 3),
	} {
		caught := &verdict{TB: t}
		inboxtest.Replay(caught, bank(t, handlers.Contiguous, withInterest), history, `select cents from balance`)
		assert.Contains(t, caught.text, cause)
	}
}

func TestReplayRedeliversAtTheSameOffsetAndRetries(t *testing.T) {
	t.Parallel()
	config := bank(t, handlers.Arrival, withInterest)
	config.Consumer = func() *handlers.Registry {
		r := handlers.New("bank", handlers.Arrival, handlers.JSON{ID: "kafka:offset", Key: "account", DefaultType: "deposited"})
		handlers.On(r, "deposited", 1, withInterest())
		return r
	}
	inboxtest.Replay(t, config, deposits(1, 2, 3, 4, 13, 5), `select cents from balance`)
}
