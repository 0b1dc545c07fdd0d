package inbox_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
)

// desk is an operator beside one instance of the consumer "c", which appends each
// event to the table effect. An event whose text is "bad" fails until fixed is set.
type desk struct {
	*inbox.Operator
	t        *testing.T
	pool     *pgxpool.Pool
	registry *handlers.Registry
	in       *inbox.Inbox
	lane     *inbox.Lane
	fixed    *atomic.Bool
}

var onCall = inbox.Intent{Who: "on-call", Why: "a test"}

func newDesk(t *testing.T, order handlers.Order) *desk {
	d := idleDesk(t, order)
	return d.instance()
}

// idleDesk has the schema, but the consumer has never started.
func idleDesk(t *testing.T, order handlers.Order) *desk {
	t.Parallel()
	d := &desk{t: t, pool: pgtest.Pool(t), fixed: new(atomic.Bool)}
	d.Operator = inbox.NewOperator(d.pool)
	require.NoError(t, inbox.Migrate(t.Context(), d.pool))
	d.rows(`create table effect (n serial, id text, key text, sequence bigint, text text)`)
	d.registry = handlers.New("c", order, handlers.JSON{Key: "key", Sequence: "seq", Previous: "prev"})
	handlers.On(d.registry, "noted", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[struct {
		Text string `json:"text"`
	}]) error {
		if e.Payload.Text == "bad" && !d.fixed.Load() {
			return handlers.Permanent(fmt.Errorf("account %s refuses event %q at step %d", e.Key, e.ID, e.Sequence))
		}
		tx.Queue(`insert into effect (id, key, sequence, text) values ($1, $2, $3, $4)`, e.ID, e.Key, e.Sequence, e.Payload.Text)
		return nil
	})
	return d
}

// instance starts another instance.
func (d *desk) instance() *desk {
	other := *d
	var err error
	other.in, err = inbox.Open(d.t.Context(), d.pool, d.registry, inbox.Settings{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(d.t, err)
	other.lane, err = other.in.NewLane(d.t.Context())
	require.NoError(d.t, err)
	return &other
}

// noted is an event whose id is its key and number, such as "A1".
func noted(key string, sequence int, text string) string {
	return notedAs(fmt.Sprint(key, sequence), key, sequence, sequence-1, text)
}

func notedAs(id, key string, sequence, previous int, text string) string {
	return fmt.Sprintf(`{"event_id":%q,"event_type":"noted","key":%q,"seq":%d,"prev":%d,"payload":{"text":%q}}`, id, key, sequence, previous, text)
}

var deskOffset atomic.Int64

func (d *desk) deliver(values ...string) {
	var items []*inbox.Item
	for _, value := range values {
		record := event.Record{Topic: "t", Offset: deskOffset.Add(1), Value: []byte(value), Headers: []event.Header{{Key: "h", Value: []byte("v")}}}
		item, err := d.in.Decode(d.t.Context(), record, time.Now())
		assert.NoError(d.t, err)
		items = append(items, item)
	}
	d.process(items)
}

func (d *desk) process(items []*inbox.Item) {
	for len(items) > 0 {
		result, err := d.lane.Process(d.t.Context(), items)
		if !assert.NoError(d.t, err) {
			return
		}
		items = append(items[result.Done:], result.Again...)
	}
}

// work does all that is due.
func (d *desk) work() {
	for range 1000 {
		due, err := d.in.Due(d.t.Context())
		if !assert.NoError(d.t, err) || len(due.Items) == 0 {
			return
		}
		d.process(due.Items)
	}
	d.t.Error("work stays due for ever")
}

// ask stores a wish, and act also has it carried out.
func (d *desk) ask(r inbox.Request) inbox.Report {
	d.t.Helper()
	if r.Who == "" {
		r.Intent = onCall
	}
	report, err := d.Act(d.t.Context(), r)
	assert.NoError(d.t, err)
	report.Action = 0
	return report
}

func (d *desk) act(verb inbox.Verb, f inbox.Filter) inbox.Report {
	d.t.Helper()
	defer d.work()
	return d.ask(inbox.Request{Verb: verb, Filter: f})
}

func (d *desk) rows(query string) []string {
	d.t.Helper()
	table, err := postgres.Query(d.t.Context(), d.pool, query)
	require.NoError(d.t, err)
	return append([]string(nil), table.Rows...)
}

func (d *desk) expectEffects(want ...string) {
	d.t.Helper()
	assert.Equal(d.t, want, d.rows(`select id || ' ' || text from effect order by n`))
}

func (d *desk) expectUnsettled(want ...string) {
	d.t.Helper()
	assert.ElementsMatch(d.t, want, d.rows(`select concat_ws(' ', event_id, reason) from holdfast.unsettled`))
}

func (d *desk) story(key string) inspect.Story {
	d.t.Helper()
	story, err := inspect.New(d.pool).Story(d.t.Context(), "c", key)
	require.NoError(d.t, err)
	return story
}
