package registry_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/registry"
	"github.com/holdfast/holdfast/internal/testenv/decoding"
)

// plain is a format whose data is JSON already.
var plain = registry.Format{Type: sr.TypeAvro, Compile: func(context.Context, string, []registry.Import) (registry.Reader, error) {
	return func(data []byte, out *registry.Output) (string, error) {
		_, err := out.Write(data)
		return "paid", err
	}, nil
}}

func newDecoder(t *testing.T) (*srfake.Registry, event.Decoder) {
	server, client := decoding.Registry(t)
	server.SeedSchema("orders", 1, 1, sr.Schema{Schema: `"string"`})
	server.SeedSchema("other", 1, 2, sr.Schema{Schema: `{}`, Type: sr.TypeJSON})
	d, err := registry.New(client, plain, event.JSON{ID: "header:id", Type: registry.SchemaName})
	require.NoError(t, err)
	return server, d
}

func record(id byte) *event.Record { return decoding.Record(decoding.Framed(id, "{}"), "id", "7") }

func TestAnOutageBlamesNoRecordAndEndsByItself(t *testing.T) {
	server, d := newDecoder(t)
	for _, status := range []int{http.StatusUnauthorized, http.StatusNotFound, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusOK} {
		server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "a proxy's page", status)
			return true
		})
		_, _, err := event.Read(t.Context(), d, record(1), event.Settings{})
		assert.ErrorIs(t, err, event.ErrUnavailable, status)
		server.ClearInterceptors()
	}
	decoding.Read(t, d, record(1))

	server.Close()
	decoding.Read(t, d, record(1))
	_, _, err := event.Read(t.Context(), d, record(3), event.Settings{})
	assert.ErrorIs(t, err, event.ErrUnavailable)
}

func TestASilentRegistryHoldsUpOnlyNewSchemasAndNotForEver(t *testing.T) {
	t.Parallel()
	server, d := newDecoder(t)
	decoding.Read(t, d, record(1))
	asked, failed := make(chan struct{}, 1), make(chan error, 1)
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		asked <- struct{}{}
		<-r.Context().Done()
		return true
	})
	go func() {
		_, _, err := event.Read(t.Context(), d, record(3), event.Settings{})
		failed <- err
	}()
	<-asked
	decoding.Read(t, d, record(1))
	assert.Empty(t, failed, "a known schema had to wait")
	select {
	case err := <-failed:
		assert.ErrorIs(t, err, event.ErrUnavailable)
	case <-time.After(time.Minute):
		t.Fatal("the wait has no bound")
	}
}

func TestConcurrentReadsFetchASchemaOnce(t *testing.T) {
	server, d := newDecoder(t)
	var requests atomic.Int32
	server.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	var readers sync.WaitGroup
	for range 16 {
		readers.Go(func() {
			_, _, err := event.Read(t.Context(), d, record(1), event.Settings{})
			assert.NoError(t, err)
		})
	}
	readers.Wait()
	assert.EqualValues(t, 1, requests.Load())
}

func TestARecordWithoutAUsableSchemaIsMalformed(t *testing.T) {
	_, d := newDecoder(t)
	decoding.Malformed(t, d, record(2), "is JSON, not AVRO")
	for _, value := range []string{"", "{}", "\x00\x00", "\x00\xff\xff\xff\xff"} {
		decoding.Malformed(t, d, decoding.Record(value), "does not start with a Schema Registry id")
	}
	_, _, err := event.Read(t.Context(), d, &event.Record{}, event.Settings{})
	assert.ErrorIs(t, err, event.ErrTombstone)
}

func TestKeysAndSchemaIDsInHeaders(t *testing.T) {
	server, d := newDecoder(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/30313233-3435-3637-3839-616263646566") {
			return false
		}
		_, err := io.WriteString(w, `{"schema":"\"string\""}`)
		return assert.NoError(t, err)
	})
	const guid = "\x010123456789abcdef"
	for key, r := range map[string]*event.Record{
		`A`:                       record(1),
		decoding.Framed(1, `"A"`): record(1),
		`"A"`:                     decoding.Record("{}", "id", "7", "__key_schema_id", guid, "__value_schema_id", guid),
	} {
		r.Key = []byte(key)
		e, _ := decoding.Read(t, d, r)
		assert.Equal(t, []string{"A", "{}"}, []string{e.Key, string(e.Payload)})
	}
}
