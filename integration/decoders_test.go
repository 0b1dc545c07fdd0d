package integration

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTheStockProjectorReadsCloudEvents(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.env["HOLDFAST_DECODER"] = "cloudevents"

	record := func(value string, headers map[string]string) *kgo.Record {
		r := &kgo.Record{Topic: w.topic, Key: []byte("A"), Value: []byte(value)}
		for name, text := range headers {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(text)})
		}
		return r
	}
	binary := func(source, id, eventType, data string) *kgo.Record {
		return record(data, map[string]string{"ce_specversion": "1.0", "ce_source": source, "ce_id": id, "ce_type": eventType})
	}
	const (
		created = `{"producer_id":"P","stock_id":"A","stock_sequence":1,"product_id":"bolt"}`
		ten     = `{"producer_id":"P","stock_id":"A","stock_sequence":2,"count":10}`
		three   = `{"producer_id":"P","stock_id":"A","stock_sequence":3,"count":3}`
	)
	require.NoError(t, w.broker.Produce(w.ctx(),
		binary("/east", "2", "stock.increased", ten), // early
		binary("/east", "1", "stock.created", created),
		record(`{"specversion":"1.0","source":"/east","id":"2","type":"stock.increased","data":`+ten+`}`, // a duplicate
			map[string]string{"content-type": "application/cloudevents+json"}),
		binary("/west", "2", "stock.decreased", three), // another source's 2 is another event
	))
	w.start()
	w.drain()
	w.expectStock("A | 7")
	w.expectUnsettled()
}
