package cloudevents_test

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/cloudevents"
	"github.com/holdfast/holdfast/internal/testenv/decoding"
)

const data = `{"order":"A","n":1,"cents":9007199254740993}`

func newDecoder(t testing.TB, at event.JSON) event.Decoder {
	d, err := cloudevents.New(at)
	require.NoError(t, err)
	return d
}

// binary makes an event whose usual headers are replaced by any that are given.
func binary(value string, headers ...string) *event.Record {
	return decoding.Record(value, append([]string{
		"ce_specversion", "1.0", "ce_source", "/shop", "ce_id", "7", "ce_type", "paid",
		"ce_subject", "A", "ce_time", "2027-01-02T09:00:00+09:00",
	}, headers...)...)
}

func structured(members string, headers ...string) *event.Record {
	return decoding.Record(`{"specversion":"1.0","source":"/shop","id":"7","type":"paid","subject":"A",`+members+`}`, headers...)
}

func TestEveryModeGivesTheSameEvent(t *testing.T) {
	d := newDecoder(t, event.JSON{Key: "subject", Sequence: "data.n", Producer: "source"})
	first, want := decoding.Read(t, d, binary(data, "content-type", "application/json; charset=utf-8"))
	assert.Equal(t, []string{"/shop 7", "paid", "A", "/shop"}, []string{first.ID, first.Type, first.Key, first.Producer})
	assert.Equal(t, event.Number{Value: 1, Valid: true}, first.Sequence)
	assert.Equal(t, "09:00 +0900", first.OccurredAt.Format("15:04 -0700"))
	assert.Equal(t, data, string(first.Payload))

	for name, r := range map[string]*event.Record{
		"no content type": binary(` {"cents":9007199254740993, "n":"1", "order":"A"}`, "ce_traceparent", "x"),
		"registry prefix": binary(decoding.Framed(1, data), "content-type", "application/order+json"),
		"structured":      structured(`"time":null,"data":`+data, "content-type", "Application/CloudEvents+JSON; charset=UTF-8", "ce_id", "7"),
		"no headers":      structured(`"data":` + data),
		"base64":          structured(`"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(data)) + `"`),
	} {
		e, got := decoding.Read(t, d, r)
		assert.Equal(t, first.ID, e.ID, name)
		assert.Equal(t, want, got, name)
	}
	_, other := decoding.Read(t, d, binary(`{"order":"A","n":1,"cents":9007199254740992}`))
	assert.NotEqual(t, want, other)
}

func TestIdentityIsSourceAndID(t *testing.T) {
	d, ids := newDecoder(t, event.JSON{}), map[string]bool{}
	for _, pair := range [][2]string{{"a", "b c"}, {"a b", "c"}, {"b", "b c"}, {"a", "c"}} {
		e, _ := decoding.Read(t, d, binary(data, "ce_source", pair[0], "ce_id", pair[1]))
		ids[e.ID] = true
	}
	assert.Len(t, ids, 4)
}

func TestDataThatIsNotJSONIsAString(t *testing.T) {
	d := newDecoder(t, event.JSON{})
	for want, records := range map[string][]*event.Record{
		`"<a/>"`: {binary("<a/>", "content-type", "application/xml"), structured(`"datacontenttype":"application/xml","data":"<a/>"`)},
		`"/wA="`: {binary("\xff\x00", "content-type", "image/png"), structured(`"datacontenttype":"image/png","data_base64":"/wA="`)},
		`"{}"`:   {binary(`"{}"`), structured(`"data":"{}"`)},
	} {
		for _, r := range records {
			e, _ := decoding.Read(t, d, r)
			assert.Equal(t, want, string(e.Payload))
		}
	}
}

func TestAnEventWithoutDataIsNoTombstone(t *testing.T) {
	d, r := newDecoder(t, event.JSON{}), binary("")
	r.Value = nil
	e, _ := decoding.Read(t, d, r)
	assert.Equal(t, "null", string(e.Payload))

	_, _, err := event.Read(t.Context(), d, &event.Record{}, event.Settings{})
	assert.ErrorIs(t, err, event.ErrTombstone)
}

func TestRefusals(t *testing.T) {
	d := newDecoder(t, event.JSON{})
	for cause, r := range map[string]*event.Record{
		"no source":         binary(data, "ce_source", ""),
		"no id":             binary(data, "ce_id", ""),
		`is "0.3"`:          binary(data, "ce_specversion", "0.3"),
		"not UTF-8":         binary(data, "ce_id", "\xff"),
		"no specversion":    decoding.Record(data),
		"not a JSON object": decoding.Record("[]"),
		"cloudevents-batch": decoding.Record("[]", "content-type", "application/cloudevents-batch+json"),
		"both data and":     structured(`"data":1,"data_base64":"MQ=="`),
		"is not base64":     structured(`"data_base64":"!"`),
	} {
		decoding.Malformed(t, d, r, cause)
	}
	e := decoding.Malformed(t, d, binary(`1,"id":"8"`, "content-type", "application/json"), "not usable JSON")
	assert.Equal(t, "/shop 7", e.ID)
}

func FuzzDecode(f *testing.F) {
	f.Add(data, "application/json")
	f.Add(string(structured(`"data_base64":"MQ=="`).Value), "application/cloudevents+json")
	d := newDecoder(f, event.JSON{})
	f.Fuzz(func(t *testing.T, value, contentType string) {
		decoding.Sound(t, d, binary(value, "content-type", contentType))
	})
}

func TestAFaultyEventWithoutDataIsNotPassedOver(t *testing.T) {
	d := newDecoder(t, event.JSON{})
	for cause, r := range map[string]*event.Record{"no type": binary("", "ce_type", ""), "not UTF-8": binary("", "ce_trace", "\xff")} {
		r.Value = nil
		assert.Equal(t, "/shop 7", decoding.Malformed(t, d, r, cause).ID)
	}
}

func TestTextReadsAlikeInBothModes(t *testing.T) {
	d := newDecoder(t, event.JSON{Producer: "datacontenttype"})
	for _, text := range []string{"", "17", "hello"} {
		_, want := decoding.Read(t, d, structured(`"datacontenttype":"text/plain","data":"`+text+`"`))
		for _, header := range []string{"content-type", "ce_datacontenttype"} {
			_, got := decoding.Read(t, d, binary(text, header, "text/plain"))
			assert.Equal(t, want, got, "%q with %s", text, header)
		}
	}
}

func TestUnusableDataIsExplained(t *testing.T) {
	decoding.Malformed(t, newDecoder(t, event.JSON{}), binary(`{"n":1,"n":2}`, "content-type", "application/json"), `duplicate object member name "n"`)
}
