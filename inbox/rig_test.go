package inbox_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

// msg is an event in the flat form that the tests' consumers read.
type msg struct {
	ID, Type, Key, Producer string
	Seq, Prev               int64
	// Do tells the handler what to do.
	Do string
}

// note is the payload of a msg.
type note struct{ Do string }

var msgFormat = handlers.JSON{ID: "id", Type: "type", Key: "key", Producer: "producer", Sequence: "seq", Previous: "prev", DefaultType: "noted"}

func numbered(key string, seq int64, do string) msg {
	return msg{ID: fmt.Sprint(key, seq), Key: key, Seq: seq, Prev: seq - 1, Do: do}
}

func (m msg) json() string {
	text := fmt.Sprintf(`{"id":%q,"key":%q,"producer":%q,"seq":%d,"prev":%d,"payload":{"do":%q}`, m.ID, m.Key, "P"+m.Producer, m.Seq, m.Prev, m.Do)
	if m.Type != "" {
		text += fmt.Sprintf(`,"type":%q`, m.Type)
	}
	return text + "}"
}

// rig is one instance of a consumer with one lane, without Kafka.
type rig struct {
	t      *testing.T
	pool   *pgxpool.Pool
	inbox  *inbox.Inbox
	lane   *inbox.Lane
	offset *atomic.Int64
}

const effectsTable = `create table if not exists effects (n serial, consumer text, id text, key text)`

// newRig opens a consumer on a fresh database, which has the table effects and whatever the schema adds.
func newRig(t *testing.T, r *handlers.Registry, settings inbox.Settings, schema ...string) *rig {
	t.Helper()
	g := &rig{t: t, pool: pgtest.Pool(t), offset: new(atomic.Int64)}
	g.exec(strings.Join(append(schema, effectsTable), ";"))
	return g.beside(r, settings)
}

// beside opens another instance on the same database.
func (g *rig) beside(r *handlers.Registry, settings inbox.Settings) *rig {
	g.t.Helper()
	settings.Logger = slog.New(slog.DiscardHandler)
	in, err := inbox.Open(g.t.Context(), g.pool, r, settings)
	require.NoError(g.t, err)
	lane, err := in.NewLane(g.t.Context())
	require.NoError(g.t, err)
	return &rig{g.t, g.pool, in, lane, g.offset}
}

// recording declares a consumer that records each event's effect, and then does what then says.
func recording(name string, order handlers.Order, then func(context.Context, *handlers.Tx, handlers.Event[note]) error) *handlers.Registry {
	r := handlers.New(name, order, msgFormat)
	handlers.On(r, "noted", 1, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[note]) error {
		tx.Queue(`insert into effects (consumer, id, key) values ($1, $2, $3)`, name, e.ID, e.Key)
		if then == nil || e.Payload.Do == "" {
			return nil
		}
		return then(ctx, tx, e)
	})
	return r
}

func (g *rig) raw(values ...string) (items []*inbox.Item) {
	g.t.Helper()
	for _, value := range values {
		item, err := g.inbox.Decode(g.t.Context(), event.Record{Topic: "t", Offset: g.offset.Add(1), Value: []byte(value)}, time.Now())
		require.NoError(g.t, err)
		items = append(items, item)
	}
	return items
}

func (g *rig) items(msgs ...msg) (items []*inbox.Item) {
	for _, m := range msgs {
		items = append(items, g.raw(m.json())...)
	}
	return items
}

// try processes the items, and the releases that they start.
func (g *rig) try(items []*inbox.Item) error {
	for len(items) > 0 {
		result, err := g.lane.Process(g.t.Context(), items)
		if err != nil {
			return err
		}
		items = append(items[result.Done:], result.Again...)
	}
	return nil
}

func (g *rig) deliver(msgs ...msg) {
	g.t.Helper()
	require.NoError(g.t, g.try(g.items(msgs...)))
}

// catchUp does the work that is due, until none is due or scheduled.
func (g *rig) catchUp() {
	g.t.Helper()
	for {
		work, err := g.inbox.Due(g.t.Context())
		require.NoError(g.t, err)
		if len(work.Items) == 0 && work.Next == 0 {
			return
		}
		time.Sleep(work.Next)
		require.NoError(g.t, g.try(work.Items))
	}
}

func (g *rig) exec(sql string, args ...any) {
	g.t.Helper()
	_, err := g.pool.Exec(g.t.Context(), sql, args...)
	require.NoError(g.t, err)
}

// texts returns a query's one text column.
func (g *rig) texts(sql string, args ...any) []string {
	g.t.Helper()
	rows, _ := g.pool.Query(g.t.Context(), sql, args...)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(g.t, err)
	return texts
}

func (g *rig) effects() []string { return g.texts(`select id from effects order by n`) }

// unsettled lists "id state reason attempts" for each unsettled event.
func (g *rig) unsettled() []string {
	return g.texts(`select concat_ws(' ', event_id, state, reason, attempts) from holdfast.unsettled order by event_id, reason`)
}

func (g *rig) detail(id string) string {
	g.t.Helper()
	details := g.texts(`select detail from holdfast.unsettled where event_id = $1`, id)
	require.Len(g.t, details, 1)
	return details[0]
}
