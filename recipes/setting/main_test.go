package main

import (
	"net/http"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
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
