package avro_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/avro"
	"github.com/holdfast/holdfast/internal/testenv/decoding"
)

// The data in these tests is spelled out by the specification's rules, not by an
// encoder: integers are zigzag varints, and a string or bytes follow their length.

func order(fields string) string {
	return `{"type":"record","name":"Paid","namespace":"shop","fields":[` + fields + `]}`
}

// newDecoder registers schemas under the ids 1, 2 and so on. Each may use the type shop.Money.
func newDecoder(t testing.TB, schemas ...string) event.Decoder {
	registry, client := decoding.Registry(t)
	registry.SeedSchema("money", 1, 100, sr.Schema{
		Schema: `{"type":"record","name":"shop.Money","fields":[{"name":"cents","type":"long"},{"name":"unit","type":["null","string"]}]}`,
	})
	for i, schema := range schemas {
		registry.SeedSchema("orders", i+1, i+1, sr.Schema{
			Schema: schema, References: []sr.SchemaReference{{Name: "shop.Money", Subject: "money", Version: 1}},
		})
	}
	d, err := avro.New(client, event.JSON{ID: "header:id", Type: avro.SchemaName})
	require.NoError(t, err)
	return d
}

func record(id byte, data string) *event.Record {
	return decoding.Record(decoding.Framed(id, data), "id", "7")
}

func TestFingerprintsCompareValuesAcrossSchemas(t *testing.T) {
	d := newDecoder(t,
		order(`{"name":"order","type":"string"},{"name":"n","type":"int"}`),
		order(`{"name":"n","type":["null","long"]},{"name":"remark","type":["null","string"]},{"name":"order","type":"string"}`))
	e, want := decoding.Read(t, d, record(1, "\x02A\x06"))
	assert.Equal(t, "shop.Paid", e.Type)
	assert.JSONEq(t, `{"order":"A","n":3}`, string(e.Payload))

	_, got := decoding.Read(t, d, record(2, "\x02\x06\x00\x02A"))
	assert.Equal(t, want, got)
	_, got = decoding.Read(t, d, record(2, "\x02\x08\x00\x02A"))
	assert.NotEqual(t, want, got)
}

func TestEachTypeHasItsJSON(t *testing.T) {
	for _, c := range []struct{ schema, data, want string }{
		{`"long"`, "\x82\x80\x80\x80\x80\x80\x80\x20", `9007199254740993`},
		{`"float"`, "\xcd\xcc\xcc\x3d", `0.1`},
		{`"double"`, "\x00\x00\x00\x00\x00\x00\xf0\xff", `"-Infinity"`},
		{`"bytes"`, "\x04\xff\x00", `"/wA="`},
		{`"shop.Money"`, "\x06\x00", `{"cents":3}`},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, "\x02", `"B"`},
		{`{"type":"array","items":"int"}`, "\x02\x02\x01\x02\x04\x00", `[1,2]`},
		{`{"type":"map","values":["null","int"]}`, "\x04\x02b\x00\x02a\x02\x02\x00", `{"a":1,"b":null}`},
		{`{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`, "\x04\xff\x6a", `-1.5`},
		{`{"type":"int","logicalType":"date"}`, "\x02", `"1970-01-02T00:00:00Z"`},
		{`{"type":"int","logicalType":"time-millis"}`, "\x02", `"00:00:00.001"`},
		{`{"type":"long","logicalType":"timestamp-micros"}`, "\x02", `"1970-01-01T00:00:00.000001Z"`},
		{`{"type":"long","logicalType":"local-timestamp-millis"}`, "\x02", `"1970-01-01T00:00:00.001"`},
		{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, "0123456789abcdef", `"30313233-3435-3637-3839-616263646566"`},
		{`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, "\x00\x00\x00\x00\x1e\x00\x00\x00\x00\x00\x00\x00", `"P30D"`},
	} {
		e, _ := decoding.Read(t, newDecoder(t, order(`{"name":"v","type":`+c.schema+`}`)), record(1, c.data))
		assert.Equal(t, `{"v":`+c.want+`}`, string(e.Payload), c.schema)
	}
}

func TestDataThatDoesNotFitIsMalformed(t *testing.T) {
	d := newDecoder(t, order(`{"name":"order","type":"string"}`))
	for _, data := range []string{"\x04A", "\x02AB", "\x02\xff"} {
		assert.Equal(t, "7", decoding.Malformed(t, d, record(1, data), "does not fit schema 1").ID)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("\x02\x02a\x06\x00\x00\x02\x01\x00\x02")
	d := newDecoder(f, order(`{"name":"m","type":{"type":"map","values":"shop.Money"}},
		{"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}},
		{"name":"next","type":["null","Paid"]},{"name":"t","type":{"type":"long","logicalType":"timestamp-millis"}}`))
	f.Fuzz(func(t *testing.T, data string) { decoding.Sound(t, d, record(1, data)) })
}

const (
	opened = `{"type":"record","name":"Opened","namespace":"shop","fields":[{"name":"n","type":"int"}]}`
	closed = `{"type":"record","name":"Closed","namespace":"shop","fields":[{"name":"n","type":"int"}]}`
)

func TestAUnionAtTheTopNamesItsBranch(t *testing.T) {
	d := newDecoder(t, `[`+opened+`,`+closed+`,"shop.Money"]`, closed)
	e, want := decoding.Read(t, d, record(1, "\x02\x06"))
	assert.Equal(t, "shop.Closed", e.Type)
	_, got := decoding.Read(t, d, record(2, "\x06"))
	assert.Equal(t, want, got)
	e, _ = decoding.Read(t, d, record(1, "\x04\x06\x00"))
	assert.Equal(t, "shop.Money", e.Type)
}

func TestRecordsOfOneUnionCanBeToldApart(t *testing.T) {
	d := newDecoder(t, order(`{"name":"v","type":["null",`+opened+`,`+closed+`,"Money"]}`), order(`{"name":"v","type":["null",`+opened+`]}`))
	for want, r := range map[string]*event.Record{
		`{"@type":"shop.Opened","n":3}`:    record(1, "\x02\x06"),
		`{"@type":"shop.Closed","n":3}`:    record(1, "\x04\x06"),
		`{"@type":"shop.Money","cents":3}`: record(1, "\x06\x06\x00"),
		`{"n":3}`:                          record(2, "\x02\x06"),
	} {
		e, _ := decoding.Read(t, d, r)
		assert.Equal(t, `{"v":`+want+`}`, string(e.Payload))
	}
}

// Registries don't check defaults, and the specification has an invalid logical type ignored.
func TestFlawsThatDoNotAffectTheDataArePassedOver(t *testing.T) {
	for _, field := range []string{
		`"type":"int","default":null`, `"type":"int","default":"0"`,
		`"type":{"type":"int","logicalType":"decimal","precision":1,"scale":2}`, `"type":{"type":"int","logicalType":"local-timestamp-millis"}`,
	} {
		e, _ := decoding.Read(t, newDecoder(t, order(`{"name":"default",`+field+`}`)), record(1, "\x06"))
		assert.Equal(t, `{"default":3}`, string(e.Payload), field)
	}
}

func TestASchemaMayBeReachedUnderTwoSubjects(t *testing.T) {
	registry, client := decoding.Registry(t)
	registry.SeedSchema("a", 1, 2, sr.Schema{Schema: opened})
	registry.SeedSchema("b", 1, 2, sr.Schema{Schema: opened})
	registry.SeedSchema("orders", 1, 1, sr.Schema{
		Schema:     order(`{"name":"v","type":"Opened"}`),
		References: []sr.SchemaReference{{Name: "shop.Opened", Subject: "a", Version: 1}, {Name: "opened.avsc", Subject: "b", Version: 1}},
	})
	d, err := avro.New(client, event.JSON{ID: "header:id", Type: avro.SchemaName})
	require.NoError(t, err)
	decoding.Read(t, d, record(1, "\x06"))
}

func TestAKeyOfBytesHasNoLength(t *testing.T) {
	r := record(1, "\x06")
	r.Key = []byte(decoding.Framed(2, "\xff\x00"))
	e, _ := decoding.Read(t, newDecoder(t, opened, `"bytes"`), r)
	assert.Equal(t, "/wA=", e.Key)
}

func TestASmallValueCannotGrowWithoutBound(t *testing.T) {
	const thousand = "\xd0\x0f"
	for items, item := range map[string]string{
		`{"type":"array","items":"null"}`:                                            "\x80\x40\x00", // 4,096 nulls
		`{"type":"enum","name":"E","symbols":["` + strings.Repeat("A", 4096) + `"]}`: "\x00",
	} {
		d := newDecoder(t, order(`{"name":"v","type":{"type":"array","items":`+items+`}}`))
		decoding.TooLarge(t, d, record(1, thousand+strings.Repeat(item, 1000)+"\x00"))
	}
}

func TestConcurrentReadsKeepTheirOwnNames(t *testing.T) {
	d := newDecoder(t, `[`+opened+`,`+closed+`]`)
	var readers sync.WaitGroup
	for want, data := range map[string]string{"shop.Opened": "\x00\x06", "shop.Closed": "\x02\x06"} {
		readers.Go(func() {
			for range 100 {
				e, _, err := event.Read(t.Context(), d, record(1, data), event.Settings{})
				assert.NoError(t, err)
				assert.Equal(t, want, e.Type)
			}
		})
	}
	readers.Wait()
}

func TestADecimalWithAHugeScaleDoesNoHarm(t *testing.T) {
	d := newDecoder(t, order(`{"name":"v","type":{"type":"bytes","logicalType":"decimal","precision":900000000,"scale":900000000}}`))
	decoding.Sound(t, d, record(1, "\x02\x01"))
}
