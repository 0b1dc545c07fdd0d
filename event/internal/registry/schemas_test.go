package registry_test

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/registry"
	"github.com/holdfast/holdfast/internal/testenv/decoding"
)

const found, unknown = `{"schema":"\"string\""}`, `{"error_code":40403,"message":"Schema not found"}`

// answers is a registry without a socket, so that it can run on synctest's clock.
type answers func(*http.Request) (status int, body string)

func (a answers) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := a(r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return (&httptest.ResponseRecorder{Code: status, Body: bytes.NewBufferString(body)}).Result(), nil
}

func (a answers) decoder(t *testing.T, urls string) event.Decoder {
	client, err := sr.NewClient(sr.URLs(strings.Fields(cmp.Or(urls, "http://a.invalid"))...), sr.HTTPClient(&http.Client{Transport: a}))
	require.NoError(t, err)
	d, err := registry.New(client, plain, event.JSON{ID: "header:id", Type: registry.SchemaName})
	require.NoError(t, err)
	return d
}

func waits(t *testing.T, d event.Decoder, r *event.Record, cause string) {
	t.Helper()
	_, _, err := event.Read(t.Context(), d, r, event.Settings{})
	require.ErrorIs(t, err, event.ErrUnavailable)
	require.ErrorContains(t, err, cause)
}

func TestASchemaThatIsNotThereYetIsAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var arrives time.Time
		d := answers(func(*http.Request) (int, string) {
			if time.Now().Before(arrives) {
				return http.StatusNotFound, unknown
			}
			return http.StatusOK, found
		}).decoder(t, "")
		for id := range byte(3) {
			arrives = time.Now().Add(20 * time.Second)
			for range 4 {
				waits(t, d, record(id+1), "lacks schema")
				time.Sleep(5 * time.Second)
			}
			decoding.Read(t, d, record(id+1))
		}
	})
}

func TestGarbageCostsOneWaitAndFewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests int
		d := answers(func(*http.Request) (int, string) { requests++; return http.StatusNotFound, unknown }).decoder(t, "")
		waits(t, d, record(1), "lacks schema 1")
		time.Sleep(30 * time.Second)
		for range 100 {
			decoding.Malformed(t, d, record(1), "the registry lacks schema 1")
		}
		assert.Equal(t, 2, requests)
		decoding.Malformed(t, d, record(2), "the registry lacks schema 2")

		time.Sleep(5 * time.Minute)
		waits(t, d, record(3), "lacks schema 3")
	})
}

func TestAnUnusableSchemaIsFetchedOnce(t *testing.T) {
	var requests int
	d := answers(func(*http.Request) (int, string) {
		requests++
		return http.StatusOK, `{"schema":"{}","schemaType":"JSON"}`
	}).decoder(t, "")
	for range 3 {
		decoding.Malformed(t, d, record(1), "is JSON, not AVRO")
	}
	assert.Equal(t, 1, requests)
}

func TestTroubleIsNamed(t *testing.T) {
	for cause, status := range map[string]int{
		"401 Unauthorized": 401, "403 Forbidden": 403, "429 Too Many Requests": 429, "503 Service Unavailable": 503, "has no schema in it": 200,
	} {
		d := answers(func(*http.Request) (int, string) { return status, `{}` }).decoder(t, "")
		waits(t, d, record(1), cause)
	}
}

func TestEachAddressIsTried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := answers(func(r *http.Request) (int, string) {
			switch r.URL.Host {
			case "silent.invalid":
				<-r.Context().Done()
			case "behind.invalid":
				return http.StatusNotFound, unknown
			case "well.invalid":
				return http.StatusOK, found
			}
			return http.StatusServiceUnavailable, ""
		}).decoder(t, "http://silent.invalid http://failing.invalid http://behind.invalid http://well.invalid")
		decoding.Read(t, d, record(1))
	})
}

func TestManyReferencesMayTakeTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests int
		d := answers(func(*http.Request) (int, string) {
			time.Sleep(time.Second)
			if requests++; requests == 10 {
				return http.StatusOK, found
			}
			return http.StatusOK, fmt.Sprintf(`{"schema":"{}","references":[{"name":"n","subject":"s","version":%d}]}`, requests)
		}).decoder(t, "")
		decoding.Read(t, d, record(1))
	})
}

func TestAnAddressThatWouldShowItsPasswordIsRefused(t *testing.T) {
	for _, address := range []string{"http://u:secret/x@a.invalid", "http://u:12/secret@a.invalid", "http://u:12#secret@a.invalid"} {
		client, err := sr.NewClient(sr.URLs(address))
		require.NoError(t, err)
		_, err = registry.New(client, plain, event.JSON{})
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestTheKeyIsDecodedWhereverItIsUsed(t *testing.T) {
	server, client := decoding.Registry(t)
	server.SeedSchema("orders", 1, 1, sr.Schema{Schema: `"string"`})
	d, err := registry.New(client, plain, event.JSON{ID: "kafka:key", Key: "-", DefaultType: "paid", TombstoneType: "deleted"})
	require.NoError(t, err)
	r := record(1)
	r.Key = []byte(decoding.Framed(1, `"A"`))
	e, _ := decoding.Read(t, d, r)
	assert.Equal(t, "A", e.ID)
}

func TestABinaryKeyIsNotTakenForASchemaID(t *testing.T) {
	_, d := newDecoder(t)
	r := record(1)
	r.Key = []byte("\x00\x00\x00\x00\x00\x00\x00\x07")
	decoding.Malformed(t, d, r, "the record's key is neither text nor")
}
