package decoders_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/decoders"
	"github.com/holdfast/holdfast/internal/testenv/decoding"
)

// BenchmarkFormats reads one order in each format, with 2 lines and with 700.
func BenchmarkFormats(b *testing.B) {
	registry, _ := decoding.Registry(b)
	registry.SeedSchema("avro", 1, 1, sr.Schema{Schema: `{"type":"record","name":"E","fields":[{"name":"order","type":"string"},
		{"name":"lines","type":{"type":"array","items":{"type":"record","name":"L","fields":[
			{"name":"sku","type":"string"},{"name":"cents","type":"long"}]}}}]}`})
	registry.SeedSchema("protobuf", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message E { string order = 1; repeated L lines = 2; } message L { string sku = 1; int64 cents = 2; }`,
	})
	b.Setenv("SCHEMA_REGISTRY_URL", registry.URL())

	for _, lines := range []int{2, 700} {
		payload := `{"order":"A-17","lines":[` + strings.Repeat(`,{"sku":"SKU-0042","cents":3}`, lines)[1:] + `]}`
		values := map[string]string{
			"json":        `{"payload":` + payload + `}`,
			"cloudevents": `{"specversion":"1.0","source":"/shop","data":` + payload + `}`,
			"debezium":    fmt.Sprintf("%q", payload),
			"avro":        decoding.Framed(1, "\x08A-17"+string(binary.AppendVarint(nil, int64(lines)))+strings.Repeat("\x10SKU-0042\x06", lines)+"\x00"),
			"protobuf":    decoding.Framed(2, "\x00\x0a\x04A-17"+strings.Repeat("\x12\x0c\x0a\x08SKU-0042\x10\x03", lines)),
		}
		for _, format := range slices.Sorted(maps.Keys(values)) {
			b.Run(fmt.Sprintf("%d lines/%s", lines, format), func(b *testing.B) {
				b.Setenv("HOLDFAST_DECODER", format)
				d, err := decoders.FromEnv(event.JSON{ID: "header:id", DefaultType: "paid"})
				require.NoError(b, err)
				record := decoding.Record(values[format], "id", "0b9c7a52-5d0e-4c1f-9a55-3f1f6f0c2d11")
				e, _ := decoding.Read(b, d, record)
				require.JSONEq(b, payload, string(e.Payload))
				b.ReportAllocs()
				for b.Loop() {
					if _, _, err := event.Read(b.Context(), d, record, event.Settings{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
