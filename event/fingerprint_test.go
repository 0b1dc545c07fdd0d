package event_test

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
)

func fingerprintOf(t *testing.T, d event.Decoder, r *event.Record) string {
	t.Helper()
	_, f, err := event.Read(t.Context(), d, r, event.Settings{})
	if !errors.Is(err, event.ErrPlace) {
		require.NoError(t, err)
	}
	return hex.EncodeToString(f[:])
}

// Fingerprints are stored. If one of these changes, every redelivery of an
// earlier event becomes a conflict.
func TestFingerprintIsStable(t *testing.T) {
	payload := func(text string) event.Decoder {
		return returning(event.Envelope{ID: "1", Type: "T", Payload: []byte(text)}, nil)
	}
	object := func(n int) string { return `{"a":"` + strings.Repeat("x", n) + `"}` }
	for want, d := range map[string]event.Decoder{
		"c2ebb93271f8e9e65af5881896fa9f3d": approvalJSON,
		"0edda68367b8086eb83f8c01cfcfce5e": event.JSON{Key: "-", Payload: "."},
		"1c42c1df441938e3a2b7399dd520d6d4": event.JSON{Sequence: "payload.ref"},
		"1760b6c63dff003501c140a2f9d7334d": returning(event.Envelope{ID: "1", Type: "T", Version: 300, Key: "é", Sequence: event.Number{Value: 1 << 40, Valid: true}, Previous: event.Number{Valid: true}}, nil),
		"75cf5b186a31b62055aedb6a2aeae52e": payload(`{"b":[true,false,null],"aa":"\ud83d\ude00\ud800\u0000","a":{}}`),
		"bf24e870d97134ae688bebf5a4159a2b": payload(`[-0,1.50,-12e-4,1e20,1e21,1e-21,1e-22,9007199254740993,10e9999999999999999999]`),
		"59bc7749740e2f8ebdd8e805473f50e7": payload(object(505)), // the longest that stays inline
		"98ad002b70506de8f5f22c96b8ff4dee": payload(object(506)),
	} {
		assert.Equal(t, want, fingerprintOf(t, d, record(approval)))
	}
}

func TestDifferentContentDiffers(t *testing.T) {
	j := approvalJSON
	j.Previous = "payload.previous"
	seen := map[string][]string{}
	for _, edit := range [][]string{
		{},
		{"document.approved", "document.Approved"},
		{`version":1`, `version":2`}, {`version":1`, `version":0`},
		{`"17"`, `"18"`}, {`"17"`, `"17.0"`}, {`"17"`, `"017"`}, {`"17"`, `null`},
		{`"17"`, `9007199254740992`}, {`"17"`, `9007199254740993`},
		{`"P"`, `"Q"`}, {`"P"`, `null`}, {`"P"`, `"7P"`, `"17"`, `"1"`}, {`"P"`, `[1]`}, {`"P"`, `[2]`}, {`"P"`, `"\u0000"`},
		{`sequence":1`, `sequence":2`}, {`sequence":1`, `sequence":0`}, {`sequence":1`, `sequence":null`},
		{`sequence":1`, `sequence":-1`}, {`sequence":1`, `sequence":"x"`}, {`sequence":1`, `sequence":"y"`},
		{`"document_sequence":1`, `"previous":1`}, {`"document_sequence":1`, `"previous":"x"`}, {`"ref"`, `"previous":0,"ref"`},
		{`:3,`, `:"3",`}, {`:3,`, `:[3],`}, {`:3,`, `:-3,`}, {`:3,`, `:3.0000000000000000001,`}, {`:3,`, `:null,`}, {`"revision":3,`, ``},
		{`:3,`, `:9007199254740992,`}, {`:3,`, `:9007199254740993,`}, {`:3,`, `:1e400,`}, {`:3,`, `:1e401,`},
		{`:3,`, `:[1,2],`}, {`:3,`, `:[2,1],`}, {`:3,`, `:[12],`},
		{`AP-17`, `\ud800`}, {`AP-17`, `\ud801`}, {`AP-17`, `\ufffd`}, {`AP-17`, `é`}, {`AP-17`, `e\u0301`},
		{`"ref"`, `"Ref"`}, {`"ref"`, `"occurred_at":1,"ref"`}, {`"ref"`, `"occurred_at":2,"ref"`},
	} {
		f := fingerprintOf(t, j, edited(t, edit...))
		earlier, clash := seen[f]
		assert.False(t, clash, "%q and %q", earlier, edit)
		seen[f] = edit
	}
}

func TestFlatMessageKeepsItsEnvelopeOutOfItsContent(t *testing.T) {
	j := event.JSON{ID: "msgId", Type: "kind", Key: "orderNo"}
	_, want := mustRead(t, j, record(`{"msgId":"1","kind":"Paid","orderNo":"17","cents":5,"occurred_at":1}`))
	for text, same := range map[string]bool{
		`{"cents":5.0,"msgId":1,"kind":"Paid","orderNo":17,"occurredAt":"2027-01-02T09:00Z"}`:     true,
		`{"msgId":"1","kind":"Paid","orderNo":"17","cents":5,"schema_version":1,"received_at":2}`: true,
		`{"msgId":"1","kind":"Paid","orderNo":"17","cents":6}`:                                    false,
		`{"msgId":"1","kind":"Paid","orderNo":"18","cents":5}`:                                    false,
	} {
		_, f := mustRead(t, j, record(text))
		assert.Equal(t, same, f == want, text)
	}
}

func TestWrappedDecoderIsFingerprintedAsItReturns(t *testing.T) {
	changing := func(change func(*event.Envelope)) string {
		return fingerprintOf(t, event.DecoderFunc(func(ctx context.Context, r *event.Record, s event.Settings) (event.Envelope, error) {
			e, err := approvalJSON.Decode(ctx, r, s)
			change(&e)
			return e, err
		}), record(approval))
	}
	plain := fingerprintOf(t, approvalJSON, record(approval))
	assert.Equal(t, plain, changing(func(e *event.Envelope) { e.ID = "other" }))
	assert.NotEqual(t, plain, changing(func(e *event.Envelope) { e.Key = "other" }))
	assert.NotEqual(t,
		changing(func(e *event.Envelope) { e.Payload = []byte("1") }),
		changing(func(e *event.Envelope) { e.Payload = []byte("2") }))
}
