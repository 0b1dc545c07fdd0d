package event_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
)

func class(err error) string {
	if err == nil {
		return "ok"
	}
	var names []string
	for _, c := range []struct {
		name string
		err  error
	}{{"place", event.ErrPlace}, {"large", event.ErrTooLarge}, {"tombstone", event.ErrTombstone}, {"unavailable", event.ErrUnavailable}} {
		if errors.Is(err, c.err) {
			names = append(names, c.name)
		}
	}
	if names == nil {
		return "malformed"
	}
	return strings.Join(names, "+")
}

func assertStorable(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		assert.True(t, utf8.ValidString(text) && !strings.Contains(text, "\x00") && len(text) <= 2000, "%.100q", text)
	}
}

func TestRefusedRecords(t *testing.T) {
	long := strings.Repeat("x", 1025)
	shown := `"` + long[:60] + `"…`
	const all, none = "A1|document.approved|v1|17|1|-|P", "||v1||-|-|"
	without := func(old, replacement string) string { return strings.Replace(all, old, replacement, 1) }
	for _, c := range []struct {
		record               *event.Record
		class, sentence, has string
	}{
		{record(""), "malformed", "the record's value is empty", none},
		{record("hello"), "malformed", `the record's value is not usable JSON: it has an unexpected "hello" at byte 0`, none},
		{record(approval[:30]), "malformed", "the record's value is not usable JSON: it ends too early", "A1||v1||-|-|"},
		{record(approval + "{}"), "malformed", `the record's value is not usable JSON: it has an unexpected "{}" at byte 209`, all},
		{edited(t, "AP-17", "\xff"), "malformed", "the record's value is not usable JSON: it is not valid UTF-8", all},
		{edited(t, `"ref"`, `"revision"`), "malformed", `the record's value is not usable JSON: it has the member "revision" twice in one object`, all},
		{record("[1]"), "malformed", "the event has no id at event_id or eventId", none},
		{edited(t, `"A1"`, `""`), "malformed", "the event has no id at event_id or eventId", without("A1", "")},
		{edited(t, `event_type`, `kind`), "malformed", "the event has no type at event_type or eventType", without("document.approved", "")},
		{edited(t, `"A1"`, `{}`), "malformed", "the id at event_id or eventId is an object, which is not a string or a number", without("A1", "")},
		{edited(t, `A1`, `A\u0000`), "malformed", `the id "A\x00" has a NUL character`, without("A1", "")},
		{edited(t, `A1`, `\ud800`), "malformed", `the id "\xed\xa0\x80" has invalid UTF-8 or a lone surrogate`, without("A1", "")},
		{edited(t, `"17"`, `"\udc00"`), "malformed", `the key "\xed\xb0\x80" has invalid UTF-8 or a lone surrogate`, without("17", "")},
		{edited(t, `"17"`, `true`), "malformed", "the key at payload.document_id is true, which is not a string or a number", without("17", "")},
		{edited(t, `version":1`, `version":2147483648`), "malformed", "the version at schema_version or schemaVersion is 2147483648, which is not a whole number that fits 32 bits", without("v1", "v0")},
		{edited(t, `A1`, long), "large", "the id " + shown + " has 1025 bytes, past the limit of 1024 (HOLDFAST_MAX_NAME_BYTES)", without("A1", "")},
		{edited(t, `:3,`, `:`+strings.Repeat("[", 1<<20)), "large", "the record's value is nested deeper than the limit of 200 levels (HOLDFAST_MAX_DEPTH)", all},
		{record(strings.Repeat(" ", 8<<20)), "large", "the record has 8388609 bytes, past the limit of 8388608 (HOLDFAST_MAX_RECORD_BYTES)", "||v0||-|-|"},
		{edited(t, `sequence":1`, `sequence":1.5`), "place", "the sequence at payload.document_sequence is 1.5, which is not a whole number that fits 64 bits", without("|1|", "|-|")},
		{edited(t, `sequence":1`, `sequence":1e999999999999`), "place", "the sequence at payload.document_sequence is 1e999999999999, which is not a whole number that fits 64 bits", without("|1|", "|-|")},
		{edited(t, `sequence":1`, `sequence":-1`), "place", "the sequence -1 is negative", without("|1|", "|-|")},
		{edited(t, `"P"`, `["P"]`), "place", "the producer at payload.producer_id is an array, which is not a string or a number", without("P", "")},
		{edited(t, `"P"`, `"`+long+`"`), "place+large", "the producer " + shown + " has 1025 bytes, past the limit of 1024 (HOLDFAST_MAX_NAME_BYTES)", without("P", "")},
		{edited(t, `"P"`, `[]`, `A1`, `\u0000`), "malformed", `the id "\x00" has a NUL character`, "|document.approved|v1|17|1|-|"},
	} {
		e, f, err := read(t, approvalJSON, c.record, event.Settings{})
		assert.EqualError(t, err, c.sentence)
		assert.Equal(t, c.class, class(err), c.sentence)
		assert.Equal(t, c.has, summary(e), c.sentence)
		assert.Equal(t, errors.Is(err, event.ErrPlace), f != event.Fingerprint{}, c.sentence)
	}
}

func TestLimitsAreExact(t *testing.T) {
	r := record(approval, "h", "12")
	size := len(approval) + len("k") + len("h12")
	for s, want := range map[event.Settings]string{
		{MaxRecordBytes: size}: "ok", {MaxRecordBytes: size - 1}: "large",
		{MaxNameBytes: 2}: "ok", {MaxNameBytes: 1}: "large",
		{MaxDepth: 2}: "ok", {MaxDepth: 1}: "large",
	} {
		_, _, err := read(t, approvalJSON, r, s)
		assert.Equal(t, want, class(err), "%+v", s)
	}
	for length, want := range map[int]string{1024: "ok", 1025: "large"} {
		_, _, err := read(t, approvalJSON, edited(t, "document.approved", strings.Repeat("t", length)), event.Settings{MaxNameBytes: 5000})
		assert.Equal(t, want, class(err))
	}
}

func returning(e event.Envelope, err error) event.Decoder {
	return event.DecoderFunc(func(context.Context, *event.Record, event.Settings) (event.Envelope, error) { return e, err })
}

func TestOwnDecoderGetsDefaults(t *testing.T) {
	e, _, err := event.Read(t.Context(), returning(event.Envelope{ID: "1", Type: "T"}, nil), record("x"), event.Settings{})
	require.NoError(t, err)
	assert.Equal(t, event.Envelope{ID: "1", Type: "T", Version: 1, OccurredAt: kafkaTime, Payload: []byte("null")}, e)
}

func TestOwnDecoderIsChecked(t *testing.T) {
	panics := event.DecoderFunc(func(context.Context, *event.Record, event.Settings) (event.Envelope, error) { panic("boom") })
	with := func(payload string) event.Envelope {
		return event.Envelope{ID: "1", Type: "T", Payload: []byte(payload)}
	}
	for _, c := range []struct {
		decoder         event.Decoder
		class, sentence string
	}{
		{panics, "malformed", "the decoder panicked: boom"},
		{returning(event.Envelope{Type: "T"}, nil), "malformed", "the event has no id"},
		{returning(event.Envelope{ID: "1"}, nil), "malformed", "the event has no type"},
		{returning(event.Envelope{ID: "1", Type: "T", Key: "\xff"}, nil), "malformed", `the key "\xff" has invalid UTF-8`},
		{returning(with("{"), nil), "malformed", "the payload is not usable JSON"},
		{returning(with("{"), event.ErrPlace), "malformed", "the payload is not usable JSON"},
		{returning(with("{}"), fmt.Errorf("odd number: %w", event.ErrPlace)), "place", "odd number"},
		{returning(with(strings.Repeat("[", 201)), nil), "large", "the payload is nested deeper"},
		{returning(event.Envelope{}, fmt.Errorf("no registry: %w", event.ErrUnavailable)), "unavailable", "no registry"},
		{returning(event.Envelope{}, fmt.Errorf("registry: %w", context.DeadlineExceeded)), "unavailable", "deadline"},
		{returning(event.Envelope{ID: "\x00"}, errors.New("a\x00\xff\n"+strings.Repeat("b", 1<<20))), "malformed", "a \uFFFD bbb"},
	} {
		e, _, err := event.Read(t.Context(), c.decoder, record("x"), event.Settings{})
		require.ErrorContains(t, err, c.sentence)
		assert.Equal(t, c.class, class(err), c.sentence)
		assertStorable(t, err.Error(), e.ID, e.Key)
	}
}

func TestOwnDecoderDuringShutdown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := event.Read(ctx, returning(event.Envelope{}, errors.New("connection closed")), record("x"), event.Settings{})
	assert.Equal(t, "unavailable", class(err))
}

func TestOwnDecoderAndNullValue(t *testing.T) {
	for want, d := range map[string]event.Decoder{
		"tombstone":   returning(event.Envelope{}, errors.New("unexpected end of input")),
		"unavailable": returning(event.Envelope{}, event.ErrUnavailable),
		"ok":          returning(event.Envelope{ID: "1", Type: "T"}, nil),
		"malformed":   returning(event.Envelope{Type: "T"}, nil),
	} {
		_, _, err := event.Read(t.Context(), d, &event.Record{}, event.Settings{})
		assert.Equal(t, want, class(err))
	}
}

func TestConcurrentReadsShareNothing(t *testing.T) {
	d, err := approvalJSON.Compile()
	require.NoError(t, err)
	var wg sync.WaitGroup
	for i := range 8 {
		r := edited(t, "A1", fmt.Sprint(i), "AP-17", strings.Repeat("x", 100*i))
		want, wantPrint := mustRead(t, approvalJSON, r)
		wg.Go(func() {
			for range 200 {
				e, f, _ := event.Read(t.Context(), d, r, event.Settings{})
				assert.Equal(t, wantPrint, f)
				assert.Equal(t, fmt.Sprint(i), e.ID)
				assert.Equal(t, want.Payload, e.Payload)
			}
		})
	}
	wg.Wait()
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(approval), "2027-01-02 09:00[Asia/Tokyo]")
	f.Add([]byte("\x00\x00\x00\x00\x01\uFEFF"+approval), "2027-01-02T09:00:60.5+0900")
	f.Add([]byte(`{"eventId":1e30,"eventType":"\u0000","occurredAt":1,"payload":{"document_sequence":{"\ud800":1}}}`), "1e3")
	f.Fuzz(func(t *testing.T, value []byte, header string) {
		for _, j := range []event.JSON{approvalJSON, {ID: "kafka:offset", DefaultType: "T", Time: "header:h", Previous: "header:h"}} {
			r := record(string(value), "h", header)
			e, _, err := read(t, j, r, event.Settings{})
			assertStorable(t, e.ID, e.Type, e.Key, e.Producer, fmt.Sprint(err))
			if err == nil {
				require.NotEmpty(t, e.ID)
				var into struct {
					Revision uint8
					Ref      string
				}
				assertStorable(t, fmt.Sprint(e.UnmarshalPayload(&into)))
				require.NoError(t, e.UnmarshalPayload(new(skipped)))
			}
			require.True(t, bytes.Equal(value, r.Value), "the record is unchanged")
		}
	})
}

// skipped takes any JSON value.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }
