package testkit

import (
	"context"
	"fmt"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox/inboxtest"
)

const statement = `select * from statement order by account, number`

func booking(account string, number, cents int) event.Record {
	return inboxtest.JSON(fmt.Sprintf(`{"event_id": "%s-%d", "event_type": "account.booked", `+
		`"payload": {"account": %[1]q, "number": %[2]d, "cents": %d}}`, account, number, cents))[0]
}

var history = []event.Record{booking("A", 1, 100), booking("B", 1, 5), booking("A", 2, -30), booking("A", 3, 10)}

func TestOutcomesAndTables(t *testing.T) {
	t.Parallel()
	kit := inboxtest.New(t, inboxtest.Config{ServerURL: testenv.ServerURL(t), Consumer: Consumer})

	assert.Equal(t, []string{"held predecessor"}, kit.Deliver(booking("A", 2, -30)))
	assert.Equal(t, []string{"applied", "duplicate"}, kit.Deliver(booking("A", 1, 100), booking("A", 1, 100)))
	assert.Equal(t, []string{"retrying failed"}, kit.Deliver(booking("A", 3, -500)))

	assert.Equal(t, []string{"A | 1 | 100", "A | 2 | 70"}, kit.Rows(statement))
	assert.Equal(t, []string{"A-3 | retrying | failed"}, kit.Unsettled())
}

func TestDeliveryMakesNoDifference(t *testing.T) {
	t.Parallel()
	inboxtest.Replay(t, inboxtest.Config{ServerURL: testenv.ServerURL(t), Consumer: Consumer}, history, statement)
}

// inMemory is Consumer done wrong: a rollback doesn't undo the change to its map.
func inMemory() *handlers.Registry {
	balances := map[string]int64{}
	r := handlers.New("statement", handlers.Contiguous, fields)
	r.Migrations("statement", migrations)
	handlers.On(r, "account.booked", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[booked]) error {
		balances[e.Key] += e.Payload.Cents
		tx.Queue(`insert into statement values ($1, $2, $3)`, e.Key, e.Sequence, balances[e.Key])
		return nil
	})
	return r
}

// failing keeps the report that would fail a test.
type failing struct {
	testing.TB
	report string
}

func (f *failing) Errorf(format string, args ...any) { f.report += fmt.Sprintf(format, args...) }

func TestReplayCatchesStateInMemory(t *testing.T) {
	t.Parallel()
	config := inboxtest.Config{ServerURL: testenv.ServerURL(t), Consumer: inMemory}
	kit := inboxtest.New(t, config)
	kit.Deliver(history...)
	assert.Equal(t, []string{"A | 1 | 100", "A | 2 | 70", "A | 3 | 80", "B | 1 | 5"}, kit.Rows(statement), "a plain test passes")

	caught := &failing{TB: t}
	inboxtest.Replay(caught, config, history, statement)
	t.Log(caught.report)
	assert.Contains(t, caught.report, `once and in order: ["A | 1 | 100"]`)
	assert.Contains(t, caught.report, `each rolled back once: ["A | 1 | 200"]`)
}
