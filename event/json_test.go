package event_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
)

const approval = `{"event_id":"A1","event_type":"document.approved","schema_version":1,` +
	`"occurred_at":"2027-01-02T09:00:00+09:00",` +
	`"payload":{"producer_id":"P","document_id":"17","document_sequence":1,"revision":3,"ref":"AP-17"}}`

var (
	approvalJSON = event.JSON{Key: "payload.document_id", Sequence: "payload.document_sequence", Producer: "payload.producer_id"}
	kafkaTime    = time.UnixMilli(1700000000123).UTC()
)

// record takes its headers as pairs of name and value.
func record(value string, headers ...string) *event.Record {
	r := &event.Record{Topic: "t", Partition: 2, Offset: 40, Key: []byte("k"), Value: []byte(value), Timestamp: kafkaTime}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, event.Header{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return r
}

// edited is the approval with pairs of old and new text replaced.
func edited(t *testing.T, pairs ...string) *event.Record {
	text := approval
	for i := 0; i < len(pairs); i += 2 {
		require.Contains(t, text, pairs[i])
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return record(text)
}

// read also checks that j gives the same answers compiled as it does plain.
func read(t *testing.T, j event.JSON, r *event.Record, s event.Settings) (event.Envelope, event.Fingerprint, error) {
	t.Helper()
	d, err := j.Compile()
	require.NoError(t, err)
	e, f, err := event.Read(t.Context(), d, r, s)
	plainE, plainF, plainErr := event.Read(t.Context(), j, r, s)
	require.Equal(t, e, plainE)
	require.Equal(t, f, plainF)
	require.Equal(t, class(err), class(plainErr))
	return e, f, err
}

func mustRead(t *testing.T, j event.JSON, r *event.Record) (event.Envelope, event.Fingerprint) {
	t.Helper()
	e, f, err := read(t, j, r, event.Settings{})
	require.NoError(t, err, "%s", r.Value)
	return e, f
}

// summary has an envelope's fields, but for time and payload.
func summary(e event.Envelope) string {
	number := func(n event.Number) string {
		if !n.Valid {
			return "-"
		}
		return fmt.Sprint(n.Value)
	}
	return fmt.Sprintf("%s|%s|v%d|%s|%s|%s|%s", e.ID, e.Type, e.Version, e.Key, number(e.Sequence), number(e.Previous), e.Producer)
}

func TestFormsThatReadAlike(t *testing.T) {
	want, wantPrint := mustRead(t, approvalJSON, record(approval))
	require.Equal(t, "A1|document.approved|v1|17|1|-|P", summary(want))

	for name, r := range map[string]*event.Record{
		"byte order mark":       record("\uFEFF" + approval),
		"registry prefix":       record("\x00\x00\x00\x01{" + approval),
		"prefix, then mark":     record("\x00\x00\x00\x00\x07\uFEFF" + approval),
		"white space":           record("\r\n " + strings.NewReplacer(`,`, " ,\n\t", `":`, `" : `).Replace(approval) + "\n"),
		"trace header":          record(approval, "traceparent", "00-01-02-01"),
		"escapes":               edited(t, `"event_id":"A1"`, `"event\u005fid":"\u00411"`, `AP-17`, `AP\u002D17`, `"17"`, `"\u00317"`),
		"member order":          edited(t, `"producer_id":"P",`, ``, `"AP-17"}`, `"AP-17","producer_id":"P"}`, `"event_id":"A1",`, ``, `}}`, `},"event_id":"A1"}`),
		"extra members":         edited(t, `{`, `{"trace":{"event_id":"B"},"received_at":"never",`),
		"NUL and surrogate":     edited(t, `{`, `{"unused":"\u0000\ud800",`),
		"camel case":            edited(t, "event_id", "eventId", "event_type", "eventType", "schema_version", "schemaVersion", "occurred_at", "occurredAt"),
		"both cases":            edited(t, `{`, `{"eventId":"B",`),
		"null, then camel case": edited(t, `"event_id":`, `"event_id":null,"eventId":`),
		"no version":            edited(t, `"schema_version":1,`, ``),
		"null version":          edited(t, `version":1`, `version":null`),
		"version 1.0":           edited(t, `version":1`, `version":1.0`),
		"version in a string":   edited(t, `version":1`, `version":"1.0"`),
		"sequence 1.0":          edited(t, `sequence":1`, `sequence":1.0`),
		"sequence 10e-1":        edited(t, `sequence":1`, `sequence":10e-1`),
		"sequence in a string":  edited(t, `sequence":1`, `sequence":"1"`),
		"padded sequence":       edited(t, `sequence":1`, `sequence":"0001"`),
		"number as key":         edited(t, `"17"`, `17`),
		"1.7e1 as key":          edited(t, `"17"`, `1.7e1`),
		"3.0 in the payload":    edited(t, `:3,`, `:3.0,`),
		"another time":          edited(t, `"2027-01-02T09:00:00+09:00"`, `1000`),
		"no time":               edited(t, `"occurred_at":"2027-01-02T09:00:00+09:00",`, ``),
	} {
		t.Run(name, func(t *testing.T) {
			e, f := mustRead(t, approvalJSON, r)
			assert.Equal(t, summary(want), summary(e))
			assert.Equal(t, wantPrint, f)
		})
	}
}

func TestLocations(t *testing.T) {
	const named = `{"event_id":"1","event_type":"T"`
	for name, c := range map[string]struct {
		json          event.JSON
		record        *event.Record
		want, payload string
	}{
		"defaults": {event.JSON{}, record(named + `,"payload":[1]}`), "1|T|v1|k|-|-|", `[1]`},
		"flat": {
			event.JSON{ID: "msgId", Type: "kind", Key: "orderNo"}, record("\uFEFF" + `{"msgId":7,"kind":"Paid","orderNo":9007199254740993}`),
			"7|Paid|v1|9007199254740993|-|-|", `{"msgId":7,"kind":"Paid","orderNo":9007199254740993}`,
		},
		"headers, the last of each": {
			event.JSON{ID: "header:id", Type: "header:t", Version: "header:v", Sequence: "header:n", Previous: "header:p", Producer: "header:by"},
			record(`"text"`, "id", "old", "id", "new", "t", "T", "v", "2", "n", "5.0", "p", "3", "by", "P"), "new|T|v2|k|5|3|P", `"text"`,
		},
		"nested, with a dot in a name": {
			event.JSON{ID: `meta.a\.b`, Type: "meta.is.type", Payload: "meta.data"}, record(`{"meta":{"a.b":"1","is":{"type":"T"},"data":2}}`),
			"1|T|v1|k|-|-|", `2`,
		},
		"two fields in one member": {event.JSON{ID: "n", Sequence: "n", DefaultType: "T"}, record(`{"n":4}`), "4|T|v1|k|4|-|", `{"n":4}`},
		"coordinates":              {event.JSON{ID: "kafka:offset", Type: "-", DefaultType: "T"}, record(`{}`), "t/2/40@1700000000123|T|v1|k|-|-|", `{}`},
		"id from the Kafka key":    {event.JSON{ID: "kafka:key", Key: "-"}, record(named + `,"payload":1}`), "k|T|v1||-|-|", `1`},
		"whole value":              {event.JSON{Payload: "."}, record(named + `,"payload":1}`), "1|T|v1|k|-|-|", named + `,"payload":1}`},
		"named payload is missing": {event.JSON{Payload: "data"}, record(named + `}`), "1|T|v1|k|-|-|", `null`},
		"key and sequence missing": {approvalJSON, record(named + `,"payload":null}`), "1|T|v1||-|-|", `null`},
		"version 0 is not absent":  {event.JSON{}, record(named + `,"schema_version":0,"payload":1}`), "1|T|v0|k|-|-|", `1`},
		"largest sequence":         {event.JSON{Sequence: "payload"}, record(named + `,"payload":9223372036854775807}`), "1|T|v1|k|9223372036854775807|-|", `9223372036854775807`},
	} {
		t.Run(name, func(t *testing.T) {
			e, _ := mustRead(t, c.json, c.record)
			assert.Equal(t, c.want, summary(e))
			assert.Equal(t, c.payload, string(e.Payload))
			assert.Equal(t, kafkaTime, e.OccurredAt)
		})
	}
}

func TestTombstones(t *testing.T) {
	tombstone := func(headers ...string) *event.Record {
		r := record("", headers...)
		r.Value = nil
		return r
	}
	_, _, err := read(t, approvalJSON, tombstone(), event.Settings{})
	assert.ErrorIs(t, err, event.ErrTombstone)

	j := event.JSON{ID: "header:id", Key: "payload.id", Sequence: "header:n", TombstoneType: "Deleted"}
	e, _ := mustRead(t, j, tombstone("id", "X", "n", "4"))
	assert.Equal(t, "X|Deleted|v1|k|4|-|", summary(e))
	assert.Equal(t, "null", string(e.Payload))

	for _, j.ID = range []string{"header:id", "", "kafka:key"} {
		e, _ = mustRead(t, j, tombstone())
		assert.Equal(t, "t/2/40@1700000000123|Deleted|v1|k|-|-|", summary(e))
	}
}

func TestCompileRefusesBadLocations(t *testing.T) {
	for want, j := range map[string]event.JSON{
		`the id can't be at "a..b": the path has an empty member name`:               {ID: "a..b"},
		`the id can't be at "-": every event needs one`:                              {ID: "-"},
		`the key can't be at "header:": the header has no name`:                      {Key: "header:"},
		`the key can't be at ".": only the payload can be the whole value`:           {Key: "."},
		`the payload can't be at "header:p": it must be a member or the whole value`: {Payload: "header:p"},
		`the sequence can't be at "kafka:offset": a record offers`:                   {Sequence: "kafka:offset"},
		`the id can't be at "kafka:timestamp": a record offers`:                      {ID: "kafka:timestamp"},
		`the type can't be at "-" without a DefaultType`:                             {Type: "-"},
		`the type "a\x00" has a NUL character`:                                       {TombstoneType: "a\x00"},
	} {
		_, err := j.Compile()
		assert.ErrorContains(t, err, want)
	}
}

func TestWhere(t *testing.T) {
	assert.Equal(t, "payload.document_sequence", approvalJSON.Where("sequence"))
	assert.Equal(t, "kafka:key", event.JSON{}.Where("key"))
	assert.Empty(t, event.JSON{}.Where("sequence"))
	assert.Empty(t, event.JSON{}.Where("colour"))

	d, err := approvalJSON.Compile()
	require.NoError(t, err)
	assert.Equal(t, "payload.document_id", d.(interface{ Where(string) string }).Where("key"))
}
