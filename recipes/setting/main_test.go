package main

import (
	"net/http"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

const payload = `{"order_no": "A", "cents": 950}`

func TestOneProgramReadsEachFormat(t *testing.T) {
	t.Parallel()
	for format, record := range map[string]*kgo.Record{
		"json":        testenv.Record("A", `{"event_id": "1", "event_type": "order.paid", "payload": `+payload+`}`),
		"cloudevents": testenv.Record("A", payload, "ce_specversion=1.0", "ce_source=/shop", "ce_id=1", "ce_type=order.paid", "content-type=application/json"),
		"debezium":    testenv.Record("A", payload, "id=1", "type=order.paid"),
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			w.Send(record, record)
			w.Start(testenv.Env{"HOLDFAST_DECODER": format})
			w.Drain("billing")
			w.Expect(`select * from payments`, "A | 950")
			w.ExpectUnsettled()
		})
	}
}

func TestFlatRecordsAreReadThroughARegistry(t *testing.T) {
	t.Parallel()
	const schemaOne = "\x00\x00\x00\x00\x01"
	// Each value is event 1, of type order.paid, for order A and 950 cents.
	for format, c := range map[string]struct {
		schema sr.Schema
		value  string
	}{
		"avro": {
			sr.Schema{Type: sr.TypeAvro, Schema: `{"type": "record", "name": "Paid", "fields": [
				{"name": "event_id", "type": "string"}, {"name": "event_type", "type": "string"},
				{"name": "order_no", "type": "string"}, {"name": "cents", "type": "long"}]}`},
			schemaOne + "\x021" + "\x14order.paid" + "\x02A" + "\xec\x0e",
		},
		"protobuf": {
			sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3";
				message Paid { string event_id = 1; string event_type = 2; string order_no = 3; int64 cents = 4; }`},
			schemaOne + "\x00" + "\x0a\x011" + "\x12\x0aorder.paid" + "\x1a\x01A" + "\x20\xb6\x07",
		},
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			registry := srfake.New()
			t.Cleanup(registry.Close)
			registry.SeedSchema("orders-value", 1, 1, c.schema)

			w, record := testenv.New(t), testenv.Record("A", c.value)
			w.Send(record, record)
			w.Start(testenv.Env{"HOLDFAST_DECODER": format, "SCHEMA_REGISTRY_URL": registry.URL(), "HOLDFAST_FIELD_KEY": "order_no"})
			w.Drain("billing")
			w.Expect(`select * from payments`, "A | 950")
			w.ExpectUnsettled()
		})
	}
}

func TestAnUnknownFormatStopsTheStart(t *testing.T) {
	t.Parallel()
	program := testenv.New(t).Start(testenv.Env{"HOLDFAST_DECODER": "xml"})
	assert.Equal(t, 1, program.Wait())
	assert.Contains(t, program.Logs(), "HOLDFAST_DECODER")
}

func TestCoordinatesKnowARereadButNotAResend(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.FixHTTPAddr()
	record := testenv.Record("A", `{"event_type": "order.paid", "payload": `+payload+`}`)
	w.Send(record)
	w.Start(testenv.Env{"HOLDFAST_FIELD_ID": "kafka:offset"})
	w.Drain("billing")

	w.Holdfast("seek", "--consumer", "billing", "--to", "earliest", "--why", "to read it again")
	w.ExpectHTTP("/metrics", http.StatusOK, `holdfast_events_total\{.*outcome="duplicate".*\} 1\n`)
	w.Expect(`select * from payments`, "A | 950")

	w.Send(record)
	w.Expect(`select * from payments`, "A | 950", "A | 950")
}
