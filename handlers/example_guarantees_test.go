package handlers_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox/inboxtest"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// Each example has a file of its own, because the documentation then shows the whole file, with
// the declaration that runs here.
func TestTheExamplesKeepTheirGuarantees(t *testing.T) {
	type delivery struct{ id, key, payload, outcome string }
	for _, c := range []struct {
		consumer          func() *handlers.Registry
		eventType, schema string
		deliveries        []delivery
		query             string
		rows              []string
	}{{
		ledger, "entry.booked", `create table entries (account text, number bigint, cents bigint, turn serial)`,
		[]delivery{
			{"a2", "", `"account": "A", "number": 2`, "held predecessor"},
			{"b1", "", `"account": "B", "number": 1`, "applied"},
			{"a1", "", `"account": "A", "number": 1`, "applied"},
			{"a2", "", `"account": "A", "number": 2`, "duplicate"},
		},
		`select account, number from entries order by turn`, []string{"B | 1", "A | 1", "A | 2"},
	}, {
		refunds, "order.refunded", `create table refunds (order_no text, number bigint, cents bigint, turn serial)`,
		[]delivery{
			{"r7", "", `"order": "A", "number": 7, "after": 3`, "held predecessor"},
			{"r3", "", `"order": "A", "number": 3`, "applied"},
		},
		`select number from refunds order by turn`, []string{"3", "7"},
	}, {
		prices, "price.set", `create table prices (product text primary key, cents bigint)`,
		[]delivery{
			{"p9", "", `"product": "bolt", "revision": 9, "cents": 12`, "applied"},
			{"p4", "", `"product": "bolt", "revision": 4, "cents": 10`, "stale"},
		},
		`select * from prices`, []string{"bolt | 12"},
	}, {
		tracking, "parcel.scanned", `create table scans (parcel text, place varchar(5), turn serial)`,
		[]delivery{
			{"s1", "P1", `"place": "Osaka"`, "applied"},
			{"s2", "P1", `"place": "Kyoto"`, "applied"},
			{"s3", "P1", `"place": "too long"`, "parked failed"},
			{"s4", "P1", `"place": "Tokyo"`, "held predecessor"},
			{"s5", "P2", `"place": "Nara"`, "applied"},
		},
		`select parcel, place from scans order by turn`, []string{"P1 | Osaka", "P1 | Kyoto", "P2 | Nara"},
	}, {
		exports, "report.exported", `create table exports (id text, report varchar(5))`,
		[]delivery{
			{"x1", "ann", `"report": "too long"`, "parked failed"},
			{"x2", "ann", `"report": "sales"`, "applied"},
			{"x2", "ann", `"report": "sales"`, "duplicate"},
			{"x3", "", `"report": "stock"`, "applied"},
		},
		`select * from exports order by id`, []string{"x2 | sales", "x3 | stock"},
	}, {
		accounts, "money.withdrawn", `create table accounts as select 'A' as id, 100::bigint as cents`,
		[]delivery{
			{"w1", "", `"account": "A", "number": 1, "cents": 70`, "applied"},
			{"w2", "", `"account": "A", "number": 2, "cents": 70`, "parked failed"},
		},
		`select * from accounts`, []string{"A | 30"},
	}, {
		signIns, "user.signed_in", `create table sign_ins (name varchar(5), at timestamptz)`,
		[]delivery{{"i1", "ann", ``, "applied"}, {"i2", "too long", ``, "parked failed"}, {"i3", "bob", ``, "applied"}},
		`select name from sign_ins order by name`, []string{"ann", "bob"},
	}, {
		views, "page.viewed", `create table pages (path text primary key, views bigint not null)`,
		[]delivery{{"v1", "", `"path": "/"`, "applied"}, {"v2", "", `"path": "/"`, "applied"}, {"v1", "", `"path": "/"`, "duplicate"}},
		`select * from pages`, []string{"/ | 2"},
	}} {
		t.Run(c.consumer().Name(), func(t *testing.T) {
			config := inboxtest.Config{ServerURL: pgtest.URL(t), Consumer: c.consumer, Schema: c.schema}
			singly, together := inboxtest.New(t, config), inboxtest.New(t, config)
			var records []event.Record
			for _, d := range c.deliveries {
				value := fmt.Appendf(nil, `{"event_id": %q, "event_type": %q, "payload": {%s}}`, d.id, c.eventType, d.payload)
				record := event.Record{Topic: "test", Key: []byte(d.key), Value: value}
				assert.Equal(t, []string{d.outcome}, singly.Deliver(record), d.id)
				records = append(records, record)
			}
			assert.Equal(t, c.rows, singly.Rows(c.query))

			together.Deliver(records...)
			assert.ElementsMatch(t, c.rows, together.Rows(c.query), "in one batch")
		})
	}
}
