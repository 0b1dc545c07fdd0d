package protobuf_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"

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

func decoderOf(t *testing.T, schema string, at event.JSON) event.Decoder {
	registry, client := decoding.Registry(t)
	registry.SeedSchema("orders", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: schema})
	at.ID, at.DefaultType = "header:id", "paid"
	d, err := protobuf.New(client, at)
	require.NoError(t, err)
	return d
}

// sized is a field of text, bytes or a message.
func sized(number protowire.Number, value string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value))
}

const (
	proto3  = `syntax = "proto3"; package shop; `
	withAny = proto3 + `import "google/protobuf/any.proto"; message M { google.protobuf.Any v = 1; int64 n = 2; }`
)

func packed(name, value string) string { return sized(1, sized(1, "x/"+name)+sized(2, value)) }

func TestSchemasAsRegistriesHoldThem(t *testing.T) {
	for name, c := range map[string]struct{ schema, data, want string }{
		"imports that are never registered": {
			proto3 + `import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "google/type/date.proto";
			message M {
				confluent.type.Decimal price = 1 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}];
				google.type.Date day = 2;
			}`,
			"\x00" + sized(1, sized(1, "\x01")+"\x18\x02") + sized(2, "\x10\x03"), `{"day":{"month":3},"price":{"scale":2,"value":"AQ=="}}`,
		},
		"a map that is spelled out": {
			proto3 + `message M { repeated .shop.M.TagsEntry tags = 1;
				message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; } }`,
			"\x00" + sized(1, sized(1, "a")+"\x10\x03"), `{"tags":{"a":3}}`,
		},
		"an index that counts maps": {
			proto3 + `message M { map<string, int32> tags = 1; message Inner { int32 n = 1; } }`, "\x04\x00\x02\x08\x03", `{"n":3}`,
		},
		"an index that doesn't": {
			proto3 + `message M { map<string, int32> tags = 1; message Inner { int32 n = 1; } }`, "\x04\x00\x00\x08\x03", `{"n":3}`,
		},
		"a declared default": {
			`syntax = "proto2"; message M { optional int32 count = 1 [default = 5]; optional int32 other = 2; }`, "\x00", `{"count":5}`,
		},
		"a null":         {proto3 + `import "google/protobuf/struct.proto"; message M { optional google.protobuf.NullValue v = 1; }`, "\x00\x08\x00", `{"v":null}`},
		"a known Any":    {withAny, "\x00" + packed("shop.M", "\x10\x03"), `{"v":{"@type":"x/shop.M","n":3}}`},
		"an unknown Any": {withAny, "\x00" + packed("other.M", "\x10\x03"), `{"v":{"@type":"x/other.M","value":"EAM="}}`},
		"an empty Any":   {withAny, "\x00" + sized(1, ""), `{"v":{}}`},
		"a time in an Any": {
			strings.Replace(withAny, "import", `import "google/protobuf/duration.proto"; import`, 1),
			"\x00" + packed("google.protobuf.Duration", "\x08\x03"), `{"v":{"@type":"x/google.protobuf.Duration","value":"3s"}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, _ := decoding.Read(t, decoderOf(t, c.schema, event.JSON{}), record(1, c.data))
			assert.Equal(t, c.want, string(e.Payload))
		})
	}
}

func TestAnIndexThatFitsTwoMessagesIsNotGuessed(t *testing.T) {
	const nested = `message A { int32 a = 1; } message B { int32 b = 1; } }`
	r := record(1, "\x04\x00\x02\x08\x03")
	decoding.Malformed(t, decoderOf(t, proto3+`message M { map<string, int32> tags = 1; `+nested, event.JSON{}), r, "is shop.M.A or shop.M.B")

	e, _ := decoding.Read(t, decoderOf(t, proto3+`message M { repeated TagsEntry tags = 1;
		message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; } `+nested, event.JSON{}), r)
	assert.Equal(t, `{"a":3}`, string(e.Payload))
}

func TestEveryBuiltInFileCompiles(t *testing.T) {
	schema := proto3
	for name := range strings.FieldsSeq(`calendar_period color date datetime dayofweek decimal expr fraction interval latlng
		money month phone_number postal_address quaternion timeofday`) {
		schema += `import "google/type/` + name + `.proto"; `
	}
	decoding.Read(t, decoderOf(t, schema+`message M {}`, event.JSON{}), record(1, "\x00"))
}

func TestZeroIsATypeAKeyAndAPredecessor(t *testing.T) {
	d := decoderOf(t, proto3+`message M { enum Kind { OPENED = 0; } Kind kind = 1; int64 account = 2; int64 n = 3; int64 before = 4; }`,
		event.JSON{Type: "kind", Key: "account", Sequence: "n", Previous: "before"})
	e, _ := decoding.Read(t, d, record(1, "\x00\x18\x05"))
	assert.Equal(t, []string{"OPENED", "0"}, []string{e.Type, e.Key})
	assert.Equal(t, event.Number{Valid: true}, e.Previous)

	e, _ = decoding.Read(t, d, record(1, "\x00"))
	assert.False(t, e.Previous.Valid, "nothing comes before 0")
}

func TestASmallValueCannotGrowWithoutBound(t *testing.T) {
	var nested string
	for range 2000 {
		nested = packed("shop.M", nested)
	}
	decoding.TooLarge(t, decoderOf(t, withAny, event.JSON{}), record(1, "\x00"+nested))

	d := decoderOf(t, proto3+`enum E { `+strings.Repeat("A", 4096)+` = 0; } message M { repeated E v = 1; }`, event.JSON{})
	decoding.TooLarge(t, d, record(1, "\x00"+sized(1, strings.Repeat("\x00", 10000))))
}
