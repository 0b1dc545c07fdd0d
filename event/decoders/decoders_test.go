package decoders_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/decoders"
	"github.com/holdfast/holdfast/internal/testenv/decoding"
)

func TestEachFormatGivesTheSameFingerprint(t *testing.T) {
	registry := srfake.New(srfake.WithAuth("Basic dTpw")) // u:p
	t.Cleanup(registry.Close)
	registry.SeedSchema("avro", 1, 1, sr.Schema{Schema: `{"type":"record","name":"E","fields":[{"name":"payload","type":
		{"type":"record","name":"P","fields":[{"name":"order","type":"string"},{"name":"cents","type":"long"}]}}]}`})
	registry.SeedSchema("protobuf", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message E { P payload = 1; } message P { string order = 1; int64 cents = 2; }`,
	})
	t.Setenv("SCHEMA_REGISTRY_URL", registry.URL())
	t.Setenv("SCHEMA_REGISTRY_USERNAME", "u")
	t.Setenv("SCHEMA_REGISTRY_PASSWORD", "p")
	t.Setenv("HOLDFAST_FIELD_ID", "kafka:offset")
	t.Setenv("HOLDFAST_DEFAULT_TYPE", "paid")

	const payload = `{"order":"A","cents":3}`
	fingerprints := map[event.Fingerprint]bool{}
	for format, value := range map[string]string{
		"":            `{"payload":` + payload + `}`,
		"cloudevents": `{"specversion":"1.0","source":"/shop","data":` + payload + `}`,
		"debezium":    payload,
		"avro":        decoding.Framed(1, "\x02A\x06"),
		"protobuf":    decoding.Framed(2, "\x00\x0a\x05\x0a\x01A\x10\x03"),
	} {
		t.Setenv("HOLDFAST_DECODER", format)
		d, err := decoders.FromEnv(event.JSON{Key: "payload.order"})
		require.NoError(t, err)
		e, fingerprint := decoding.Read(t, d, decoding.Record(value))
		assert.Equal(t, []string{"orders/0/0", "paid", "A"}, []string{e.ID, e.Type, e.Key}, format)
		fingerprints[fingerprint] = true
	}
	assert.Len(t, fingerprints, 1)
}

func TestAWrongSettingIsNamed(t *testing.T) {
	for name, value := range map[string]string{
		"HOLDFAST_DECODER": "xml", "HOLDFAST_FIELD_KEY": "kafka:offset", "HOLDFAST_DEFAULT_TYPE": "\xff",
		"SCHEMA_REGISTRY_URL": "http://u:secret@%", "SCHEMA_REGISTRY_PASSWORD": "secret",
	} {
		t.Run(name, func(t *testing.T) {
			registry, _ := decoding.Registry(t)
			t.Setenv("HOLDFAST_DECODER", "avro")
			t.Setenv("SCHEMA_REGISTRY_URL", registry.URL())
			t.Setenv(name, value)
			_, err := decoders.FromEnv(event.JSON{})
			require.ErrorContains(t, err, name)
			assert.NotContains(t, err.Error(), "secret")
		})
	}
}

func TestThePayloadOfACloudEventIsItsData(t *testing.T) {
	t.Setenv("HOLDFAST_DECODER", "cloudevents")
	d, err := decoders.FromEnv(event.JSON{Payload: "payload"})
	require.NoError(t, err)
	e, _ := decoding.Read(t, d, decoding.Record(`{"specversion":"1.0","source":"/shop","id":"7","type":"paid","data":3}`))
	assert.Equal(t, "3", string(e.Payload))
}

// With a slash in it, the rest of a password would pass for a path, which errors quote.
func TestAnUnescapedPasswordIsRefused(t *testing.T) {
	t.Setenv("HOLDFAST_DECODER", "avro")
	t.Setenv("SCHEMA_REGISTRY_URL", "http://u:12/secret@registry.invalid")
	_, err := decoders.FromEnv(event.JSON{})
	require.ErrorContains(t, err, "SCHEMA_REGISTRY_URL")
	assert.NotContains(t, err.Error(), "secret")
}
