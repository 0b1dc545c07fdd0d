package event_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
)

var stockJSON = event.JSON{Key: "payload.stock_id", Sequence: "payload.stock_sequence", Producer: "payload.producer_id"}

func stockRecord(extra string) *event.Record {
	return &event.Record{Value: []byte(`{"event_id":"0b9c7a52-5d0e-4c1f-9a55-3f1f6f0c2d11","event_type":"stock.increased",` +
		`"schema_version":1,"occurred_at":"2027-01-02T09:00:00.123+09:00","payload":{"producer_id":"warehouse",` +
		`"stock_id":"stock-004211","stock_sequence":1207,"count":3` + extra + `}}`)}
}

func benchRecords(b *testing.B, run func(*testing.B, *event.Record)) {
	var lines []string
	for i := range 250 {
		lines = append(lines, fmt.Sprintf(`{"sku":"SKU-%06d","description":"a thing of some kind","price":%d.50,"n":%d}`, i, i, i))
	}
	for _, c := range []struct{ name, extra string }{
		{"small", `,"resulting_quantity":88`},
		{"20KB of objects", `,"lines":[` + strings.Join(lines, ",") + `]`},
		{"20KB of text", `,"note":"` + strings.Repeat("some text ", 2000) + `"`},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := stockRecord(c.extra)
			b.SetBytes(int64(len(r.Value)))
			b.ReportAllocs()
			run(b, r)
		})
	}
}

func BenchmarkRead(b *testing.B) {
	d, err := stockJSON.Compile()
	require.NoError(b, err)
	ctx := b.Context()
	benchRecords(b, func(b *testing.B, r *event.Record) {
		for b.Loop() {
			if _, _, err := event.Read(ctx, d, r, event.Settings{}); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkUnmarshalPayload(b *testing.B) {
	benchRecords(b, func(b *testing.B, r *event.Record) {
		e, _, err := event.Read(b.Context(), stockJSON, r, event.Settings{})
		require.NoError(b, err)
		var change struct {
			Count     int64  `json:"count"`
			Resulting *int64 `json:"resulting_quantity"`
		}
		for b.Loop() {
			if err := e.UnmarshalPayload(&change); err != nil {
				b.Fatal(err)
			}
		}
	})
}
