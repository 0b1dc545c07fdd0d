package debezium_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/debezium"
	"github.com/holdfast/holdfast/internal/testenv/decoding"
)

const payload = `{"n":1,"cents":9007199254740993}`

func newDecoder(t testing.TB, at event.JSON) event.Decoder {
	d, err := debezium.New(at)
	require.NoError(t, err)
	return d
}

func wrapped(value string) string {
	return `{"schema":{"type":"string","optional":false},"payload":` + value + `}`
}

func TestEveryConverterGivesTheSameEvent(t *testing.T) {
	d, quoted := newDecoder(t, event.JSON{Sequence: "payload.n"}), strconv.Quote(payload)
	fingerprints := map[event.Fingerprint]bool{}
	for _, value := range []string{
		payload, quoted, wrapped(payload), wrapped(quoted), decoding.Framed(1, quoted),
		`{"payload":` + quoted + `,"region":"eu"}`, wrapped(`{"payload":` + quoted + `,"region":"eu"}`),
	} {
		for _, text := range []string{`A`, `"A"`, wrapped(`"A"`)} {
			r := decoding.Record(value, "id", text, "type", "paid")
			r.Key = []byte(text)
			e, fingerprint := decoding.Read(t, d, r)
			assert.Equal(t, []string{"A", "A", "paid", payload}, []string{e.ID, e.Key, e.Type, string(e.Payload)}, value)
			assert.Equal(t, text, string(r.Headers[0].Value), "the record was changed")
			fingerprints[fingerprint] = true
		}
	}
	assert.Len(t, fingerprints, 1)
}

func TestWhereTheTypeComesFrom(t *testing.T) {
	for want, c := range map[string]struct {
		at     event.JSON
		record *event.Record
	}{
		"orders":   {event.JSON{}, decoding.Record(payload, "id", "7")},
		"default":  {event.JSON{DefaultType: "default"}, decoding.Record(payload, "id", "7")},
		"header":   {event.JSON{DefaultType: "default"}, decoding.Record(payload, "id", "7", "eventType", "header")},
		"envelope": {event.JSON{Type: "kind"}, decoding.Record(wrapped(`{"payload":"{}","kind":"envelope"}`), "id", "7")},
	} {
		e, _ := decoding.Read(t, newDecoder(t, c.at), c.record)
		assert.Equal(t, want, e.Type)
	}
}

func TestAPayloadMayHaveAMemberNamedPayload(t *testing.T) {
	const value = `{"payload":"1","n":2}`
	e, _ := decoding.Read(t, newDecoder(t, event.JSON{Payload: "."}), decoding.Record(wrapped(strconv.Quote(value)), "id", "7"))
	assert.Equal(t, value, string(e.Payload))
}

func TestNullValues(t *testing.T) {
	d, r := newDecoder(t, event.JSON{}), decoding.Record("", "id", "7", "type", "closed")
	r.Value = nil
	e, _ := decoding.Read(t, d, r)
	assert.Equal(t, []string{"closed", "null"}, []string{e.Type, string(e.Payload)})

	e, _ = decoding.Read(t, newDecoder(t, event.JSON{TombstoneType: "deleted"}), r)
	assert.Equal(t, "deleted", e.Type)

	_, _, err := event.Read(t.Context(), d, &event.Record{Topic: "orders"}, event.Settings{})
	assert.ErrorIs(t, err, event.ErrTombstone)
}

func TestRefusals(t *testing.T) {
	d := newDecoder(t, event.JSON{})
	decoding.Malformed(t, d, decoding.Record(payload), "no id at header:id")
	assert.Equal(t, "7", decoding.Malformed(t, d, decoding.Record(`{"n":`, "id", "7"), "not usable JSON").ID)
}

func FuzzDecode(f *testing.F) {
	f.Add(wrapped(strconv.Quote(payload)), wrapped(`"A"`))
	f.Add(`{"payload":"[1]"}`, "A")
	d := newDecoder(f, event.JSON{})
	f.Fuzz(func(t *testing.T, value, id string) { decoding.Sound(t, d, decoding.Record(value, "id", id)) })
}

func TestAStringIsNeverTheRoutersEnvelope(t *testing.T) {
	const column = `{"payload":"x","cents":2}`
	for _, value := range []string{strconv.Quote(column), wrapped(strconv.Quote(column))} {
		e, _ := decoding.Read(t, newDecoder(t, event.JSON{Key: "payload.cents"}), decoding.Record(value, "id", "7"))
		assert.Equal(t, column, string(e.Payload))
	}
}

func TestAFaultyEventWithoutPayloadIsNotPassedOver(t *testing.T) {
	r := decoding.Record("", "id", "7")
	r.Value = nil
	decoding.Malformed(t, newDecoder(t, event.JSON{Type: "header:kind"}), r, "no type at header:kind")
}

func TestAnEmptyPayloadReadsAlikeFromEveryConverter(t *testing.T) {
	for _, value := range []string{``, `""`, wrapped(`""`)} {
		e, _ := decoding.Read(t, newDecoder(t, event.JSON{}), decoding.Record(value, "id", "7"))
		assert.Equal(t, `""`, string(e.Payload))
	}
}

func TestAKeyMayHaveARegistryPrefix(t *testing.T) {
	d, r := newDecoder(t, event.JSON{}), decoding.Record(decoding.Framed(2, payload), "id", "7")
	r.Key = []byte(decoding.Framed(1, `"A"`))
	e, _ := decoding.Read(t, d, r)
	assert.Equal(t, "A", e.Key)

	r.Key = []byte("\x00\x00\x00\x00\x00123") // a binary long, not the key 123
	decoding.Malformed(t, d, r, "NUL")
}

func TestAnUnusableValueIsExplained(t *testing.T) {
	decoding.Malformed(t, newDecoder(t, event.JSON{}), decoding.Record(`{"n":1,"n":2}`, "id", "7"), `duplicate object member name "n"`)
}
