package protobuf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/protobuf"
	"github.com/holdfast/holdfast/internal/testenv/decoding"
)

// The data in these tests is spelled out by the encoding's rules: the message indexes
// (one zero for the first message), then each field's number × 8 + wire type, and its value.

const (
	older = `syntax = "proto3"; package shop;
		message Paid { string order_id = 1; int32 cents = 2; repeated int32 lines = 3; Place place = 4; }
		message Place { int64 n = 1; }`
	newer = `syntax = "proto3"; package shop;
		import "money.proto"; import "google/protobuf/timestamp.proto";
		message Paid { string order_id = 1; int64 cents = 2; repeated int32 lines = 3; string remark = 5; }
		message Outer { message All {
			enum State { OPEN = 0; DONE = 1; }
			uint64 big = 1; bytes raw = 2; repeated State states = 3; map<int32, bool> flags = 4;
			float ratio = 5; Money price = 6; google.protobuf.Timestamp at = 7; optional int32 zero = 8;
		} }`
	all = "\x04\x02\x00" + "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01" + "\x12\x02\xff\x00" + "\x1a\x02\x01\x09" +
		"\x22\x04\x08\x02\x10\x01" + "\x2d\xcd\xcc\xcc\x3d" + "\x32\x02\x08\x03" + "\x3a\x02\x08\x01" + "\x40\x00"
)

func newDecoder(t testing.TB, sequence string) event.Decoder {
	registry, client := decoding.Registry(t)
	registry.SeedSchema("money", 1, 100, sr.Schema{
		Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package shop; message Money { int64 cents = 1; }`,
	})
	registry.SeedSchema("orders", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: older})
	registry.SeedSchema("orders", 2, 2, sr.Schema{
		Type: sr.TypeProtobuf, Schema: newer, References: []sr.SchemaReference{{Name: "money.proto", Subject: "money", Version: 1}},
	})
	d, err := protobuf.New(client, event.JSON{ID: "header:id", Type: protobuf.SchemaName, Sequence: sequence})
	require.NoError(t, err)
	return d
}

func record(id byte, data string) *event.Record {
	return decoding.Record(decoding.Framed(id, data), "id", "7")
}

func TestFingerprintsCompareValuesAcrossEncodings(t *testing.T) {
	d := newDecoder(t, "")
	e, want := decoding.Read(t, d, record(1, "\x00"+"\x0a\x01A"+"\x10\x03"+"\x1a\x02\x01\x02"))
	assert.Equal(t, "shop.Paid", e.Type)
	assert.JSONEq(t, `{"order_id":"A","cents":3,"lines":[1,2]}`, string(e.Payload))

	// A wider field, a long index, another order, an unpacked list and an empty new field.
	_, got := decoding.Read(t, d, record(2, "\x02\x00"+"\x18\x01"+"\x10\x03"+"\x18\x02"+"\x0a\x01A"+"\x2a\x00"))
	assert.Equal(t, want, got)
	_, got = decoding.Read(t, d, record(1, "\x00"+"\x0a\x01A"+"\x10\x04"+"\x1a\x02\x01\x02"))
	assert.NotEqual(t, want, got)
}

func TestEachTypeHasItsJSON(t *testing.T) {
	e, _ := decoding.Read(t, newDecoder(t, ""), record(2, all))
	assert.Equal(t, "shop.Outer.All", e.Type)
	assert.Equal(t, `{"at":"1970-01-01T00:00:01Z","big":18446744073709551615,"flags":{"2":true},"price":{"cents":3},`+
		`"ratio":0.1,"raw":"/wA=","states":["DONE",9],"zero":0}`, string(e.Payload))
}

func TestASequenceOfZeroIsThereThoughNothingIsSent(t *testing.T) {
	e, _ := decoding.Read(t, newDecoder(t, "place.n"), record(1, "\x00\x22\x00"))
	assert.Equal(t, event.Number{Value: 0, Valid: true}, e.Sequence)
}

func TestDataThatDoesNotFitIsMalformed(t *testing.T) {
	d := newDecoder(t, "")
	for _, data := range []string{"", "\x02\x04", "\x02\x01", "\x00\x0a\x05A", "\x00\x0a\x01\xff"} {
		decoding.Malformed(t, d, record(1, data), "does not fit schema 1")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(all)
	d := newDecoder(f, "price.cents")
	f.Fuzz(func(t *testing.T, data string) { decoding.Sound(t, d, record(2, data)) })
}
