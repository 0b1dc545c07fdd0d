package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/outbox"
)

// rebuilds is a world whose consumers v1, v2, ... each append texts to a table of their name,
// and send each text on. Readers use the view texts. No relay runs, so the outbox keeps all.
type rebuilds struct {
	*world
	operator *inbox.Operator
	// order is declared by the consumers that start from now on.
	order handlers.Order
}

var onCall = inbox.Intent{Who: "on-call", Why: "a test"}

func newRebuilds(t *testing.T) rebuilds {
	t.Parallel()
	w := newWorld(t, "embedded")
	w.exec(`create table v1 (n serial, key text, text text); create table v2 (like v1 including all); create table v3 (like v1 including all);
		create view texts as select * from v1`)
	return rebuilds{w, inbox.NewOperator(w.pool), handlers.Contiguous}
}

// wrapped is a transaction as a user's own helpers may pass it on.
type wrapped struct{ pgx.Tx }

// run starts a consumer, which fails on the given texts.
func (w rebuilds) run(name, live string, failing ...string) embedded {
	return w.embed(w.declare(name, live, failing...))
}

var saidFormat = handlers.JSON{ID: "id", Key: "key", Sequence: "n", Previous: "after", DefaultType: "said"}

func (w rebuilds) declare(name, live string, failing ...string) *handlers.Registry {
	r := handlers.New(name, w.order, saidFormat)
	if live != "" {
		r.Rebuilds(live)
	}
	outbox.Use(r)
	handlers.On(r, "said", 1, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[struct{ Text string }]) (err error) {
		if slices.Contains(failing, e.Payload.Text) {
			return handlers.Permanent(errors.New("a bug"))
		}
		tx.Queue(`insert into `+name+` (key, text) values ($1, $2)`, e.Key, e.Payload.Text)
		message := outbox.Event{Topic: "out", Key: e.Key, Type: "heard", Payload: map[string]string{"text": e.Payload.Text}}
		switch e.Sequence % 3 {
		case 0:
			_, err = outbox.Append(ctx, tx, message, "n")
		case 1:
			_, err = outbox.Publish(ctx, tx, message)
		default:
			_, err = outbox.Publish(ctx, wrapped{tx}, message)
		}
		return err
	})
	return r
}

// said is the event with the id key+n.
func said(key string, n int, text string) []byte {
	return fmt.Appendf(nil, `{"id":"%s%d","key":%[1]q,"n":%[2]d,"after":%d,"text":%q}`, key, n, n-1, text)
}

func (w rebuilds) act(verb inbox.Verb, filter inbox.Filter, force bool) {
	w.t.Helper()
	report, err := w.operator.Act(w.ctx(), inbox.Request{Verb: verb, Filter: filter, Force: force, Intent: onCall})
	require.NoError(w.t, err)
	require.Positive(w.t, report.Done)
}

func swapTo(name string) inbox.Swap {
	return inbox.Swap{Consumer: name, SQL: `create or replace view texts as select * from ` + name, Intent: onCall}
}

// swap tries until the rebuild has caught up.
func (w rebuilds) swap(s inbox.Swap) (report inbox.SwapReport) {
	w.t.Helper()
	w.eventually(func(ctx context.Context) (err error) {
		report, err = w.operator.Swap(ctx, s)
		return err
	})
	return report
}

// expectTexts takes rows of "key | its texts in order".
func (w rebuilds) expectTexts(table string, want ...string) {
	w.t.Helper()
	w.expect(`select key, string_agg(text, ' ' order by n) from `+table+` group by key`, want...)
}

const sentSQL = `select convert_from(value, 'UTF8')::json #>> '{payload,text}' as text from holdfast.outbox`

func (w rebuilds) expectSent(texts ...string) {
	w.t.Helper()
	w.expect(sentSQL, texts...)
}

// expectStuck takes rows of "consumer | event | reason".
func (w rebuilds) expectStuck(want ...string) {
	w.t.Helper()
	w.expect(`select consumer, event_id, reason from holdfast.unsettled`, want...)
}

func (w rebuilds) otherPool(size int32, application string) *pgxpool.Pool {
	config := w.pool.Config()
	config.MaxConns, config.ConnConfig.RuntimeParams["application_name"] = size, application
	pool, err := pgxpool.NewWithConfig(w.ctx(), config)
	require.NoError(w.t, err)
	w.t.Cleanup(pool.Close)
	return pool
}
