package avro

import (
	"fmt"
	"math/big"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/avro"
)

// What follows decides stored fingerprints: a value must keep its JSON in every release.

var schemaOptions = []avro.SchemaOpt{
	avro.WithLaxNames(avro.JavaNaming),
	localTimestamp("local-timestamp-millis", time.UnixMilli),
	localTimestamp("local-timestamp-micros", time.UnixMicro),
	localTimestamp("local-timestamp-nanos", func(n int64) time.Time { return time.Unix(0, n) }),
}

// localTimestamp writes no zone, where the library would claim UTC.
func localTimestamp(logicalType string, toTime func(int64) time.Time) avro.CustomType {
	return avro.NewCustomType(logicalType, nil, func(n int64, _ *avro.SchemaNode) (string, error) {
		return toTime(n).UTC().Format("2006-01-02T15:04:05.999999999"), nil
	})
}

var jsonOptions = json.JoinOptions(json.Deterministic(true), json.WithMarshalers(json.JoinMarshalers(
	json.MarshalToFunc(func(out *jsontext.Encoder, f float32) error { return out.WriteToken(jsontext.Float32(f)) }),
	json.MarshalToFunc(func(out *jsontext.Encoder, f float64) error { return out.WriteToken(jsontext.Float(f)) }),
	json.MarshalFunc(func(decimal *big.Rat) ([]byte, error) {
		digits, _ := decimal.FloatPrec()
		return []byte(decimal.FloatString(digits)), nil
	}),
	// Unlike a time's own marshalling, Format takes the far years that stand for "never".
	asString(func(t time.Time) string { return t.Format(time.RFC3339Nano) }),
	asString(func(sinceMidnight time.Duration) string {
		return time.Time{}.Add(sinceMidnight).Format("15:04:05.999999")
	}),
	asString(func(u [16]byte) string { return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:]) }),
	asString(avro.Duration.String),
)))

func asString[T any](format func(T) string) *json.Marshalers {
	return json.MarshalToFunc(func(out *jsontext.Encoder, value T) error {
		return out.WriteToken(jsontext.String(format(value)))
	})
}
