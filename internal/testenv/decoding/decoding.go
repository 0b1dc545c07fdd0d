// Package decoding has what the tests of every decoder need.
package decoding

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/holdfast/holdfast/event"
)

// Record makes a record with a value, and headers given as names and values in turn.
func Record(value string, headers ...string) *event.Record {
	r := &event.Record{Topic: "orders", Value: []byte(value)}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, event.Header{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return r
}

// Read requires that a record holds an event.
func Read(t testing.TB, d event.Decoder, r *event.Record) (event.Envelope, event.Fingerprint) {
	t.Helper()
	e, fingerprint, err := event.Read(t.Context(), d, r, event.Settings{})
	require.NoError(t, err)
	return e, fingerprint
}

// Malformed requires that a record would be parked for a cause, and returns its usable fields.
func Malformed(t testing.TB, d event.Decoder, r *event.Record, cause string) event.Envelope {
	t.Helper()
	e, _, err := event.Read(t.Context(), d, r, event.Settings{})
	require.ErrorContains(t, err, cause)
	require.NotErrorIs(t, err, event.ErrUnavailable)
	return e
}

// Sound requires what holds for any bytes: no panic, no wait, a payload of JSON, and the same answer twice.
func Sound(t testing.TB, d event.Decoder, r *event.Record) {
	t.Helper()
	e, fingerprint, err := event.Read(t.Context(), d, r, event.Settings{})
	if err != nil {
		require.NotContains(t, err.Error(), "the decoder panicked")
		require.NotErrorIs(t, err, event.ErrUnavailable)
		return
	}
	require.True(t, json.Valid(e.Payload))
	again, same := Read(t, d, r)
	require.Equal(t, e.ID, again.ID)
	require.Equal(t, fingerprint, same)
}

// Registry starts a Schema Registry for one test, and returns it with a client.
func Registry(t testing.TB) (*srfake.Registry, *sr.Client) {
	t.Helper()
	registry := srfake.New()
	t.Cleanup(registry.Close)
	client, err := sr.NewClient(sr.URLs(registry.URL()))
	require.NoError(t, err)
	return registry, client
}

// Framed puts a schema id in front of data.
func Framed(id byte, data string) string { return string([]byte{0, 0, 0, 0, id}) + data }

// TooLarge requires that a record is past a limit of 64 KiB only once decoded, and that finding out takes little memory.
func TooLarge(t testing.TB, d event.Decoder, r *event.Record) {
	t.Helper()
	const limit = 64 << 10
	require.Less(t, len(r.Value), limit)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, err := event.Read(t.Context(), d, r, event.Settings{MaxRecordBytes: limit})
	runtime.ReadMemStats(&after)
	require.ErrorIs(t, err, event.ErrTooLarge)
	require.ErrorContains(t, err, "HOLDFAST_MAX_")
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20))
}
