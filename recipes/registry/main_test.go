package main

import (
	"net/http"
	"sync/atomic"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

const (
	avroV1 = `{"type": "record", "name": "shop.OrderPaid", "fields": [
		{"name": "event_id", "type": "string"}, {"name": "order_no", "type": "string"}, {"name": "cents", "type": "int"}]}`
	// Reordered, widened and extended.
	avroV2 = `{"type": "record", "name": "shop.OrderPaid", "fields": [
		{"name": "cents", "type": "long"}, {"name": "order_no", "type": "string"}, {"name": "event_id", "type": "string"},
		{"name": "note", "type": ["null", "string"], "default": null}]}`
	// Without optional, Protobuf would leave out a 0 that Avro keeps.
	proto = `syntax = "proto3"; package shop;
		message OrderPaid { string event_id = 1; string order_no = 2; optional int64 cents = 3; }`
)

type payment struct {
	EventID string  `avro:"event_id"`
	OrderNo string  `avro:"order_no"`
	Cents   int64   `avro:"cents"`
	Note    *string `avro:"note"`
}

// producer writes records as Confluent's serializers do.
type producer struct {
	t        *testing.T
	registry *srfake.Registry
}

func newProducer(t *testing.T, w *testenv.World) producer {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	w.Env["SCHEMA_REGISTRY_URL"] = registry.URL()
	return producer{t, registry}
}

func (p producer) prefix(schema sr.Schema, index ...int) []byte {
	id, _, err := p.registry.RegisterSchema("orders-"+schema.Type.String(), schema)
	require.NoError(p.t, err)
	prefix, err := new(sr.ConfluentHeader).AppendEncode(nil, id, index)
	require.NoError(p.t, err)
	return prefix
}

func (p producer) avro(schema string, v payment) *kgo.Record {
	value, err := avro.MustParse(schema).AppendEncode(p.prefix(sr.Schema{Type: sr.TypeAvro, Schema: schema}), v)
	require.NoError(p.t, err)
	return testenv.Record(v.OrderNo, string(value))
}

func (p producer) protobuf(v payment) *kgo.Record {
	value := p.prefix(sr.Schema{Type: sr.TypeProtobuf, Schema: proto}, 0)
	value = protowire.AppendString(protowire.AppendTag(value, 1, protowire.BytesType), v.EventID)
	value = protowire.AppendString(protowire.AppendTag(value, 2, protowire.BytesType), v.OrderNo)
	value = protowire.AppendVarint(protowire.AppendTag(value, 3, protowire.VarintType), uint64(v.Cents))
	return testenv.Record(v.OrderNo, string(value))
}

func TestTheSameValueInAnotherEncodingIsADuplicate(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	p, protobufTopic := newProducer(t, w), w.NewTopic("protobuf")
	w.Env["KAFKA_TOPICS"] += "," + protobufTopic
	a, b := payment{EventID: "e1", OrderNo: "A", Cents: 950}, payment{EventID: "e2", OrderNo: "B", Cents: 100}
	free := payment{EventID: "e3", OrderNo: "C"}
	w.Send(p.avro(avroV1, a), p.avro(avroV2, a), p.avro(avroV1, free))
	w.SendTo(protobufTopic, p.protobuf(a), p.protobuf(b), p.protobuf(free))
	w.Start(nil)
	w.Drain("billing")
	w.Expect(`select * from payments`, "A | 950", "B | 100", "C | 0")
	w.ExpectUnsettled()

	a.Cents++
	w.SendTo(protobufTopic, p.protobuf(a))
	w.ExpectUnsettled("A | parked | conflict")
}

func TestAnOutageWaitsAndParksNothing(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	p := newProducer(t, w)
	var down atomic.Bool
	var refused atomic.Int64
	p.registry.Intercept(func(response http.ResponseWriter, _ *http.Request) bool {
		if !down.Load() {
			return false
		}
		refused.Add(1)
		response.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	w.FixHTTPAddr()
	program := w.Start(testenv.Env{"HOLDFAST_MAX_ATTEMPTS": "1"}) // one blamed failure would park
	w.Send(p.avro(avroV1, payment{EventID: "e1", OrderNo: "A", Cents: 1}))
	w.Expect(`select * from payments`, "A | 1")

	// A known schema needs no registry.
	down.Store(true)
	w.Send(p.avro(avroV1, payment{EventID: "e2", OrderNo: "A", Cents: 2}))
	w.Expect(`select * from payments`, "A | 1", "A | 2")

	// A new one does, and the event behind it must not overtake.
	w.Send(p.avro(avroV2, payment{EventID: "e3", OrderNo: "A", Cents: 3}), p.avro(avroV1, payment{EventID: "e4", OrderNo: "A", Cents: 4}))
	w.ExpectHTTP("/readyz", http.StatusServiceUnavailable, "registry")
	w.Eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, refused.Load(), int64(3)) })
	w.Expect(`select * from payments`, "A | 1", "A | 2")
	w.ExpectUnsettled()

	down.Store(false)
	w.Drain("billing")
	w.Expect(`select * from payments`, "A | 1", "A | 2", "A | 3", "A | 4")
	w.ExpectUnsettled()
	w.ExpectHTTP("/readyz", http.StatusOK, "")
	program.Stop()
}
