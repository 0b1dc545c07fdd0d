package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"example.com/recipes/internal/testenv"
	"github.com/stretchr/testify/assert"
)

func TestMain(m *testing.M) { testenv.Main(m, main) }

func TestAGapIsFilledFromTheArchive(t *testing.T) {
	w := testenv.New(t)
	history := testenv.Bookings("A", 1, 5)
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if asked.Add(1) == 1 {
			assert.Equal(t, "account=A&first=2&last=3", request.URL.RawQuery)
			response.WriteHeader(http.StatusBadGateway)
			return
		}
		var events []json.RawMessage
		for _, record := range history[:4] { // more than was asked for
			events = append(events, record.Value)
		}
		assert.NoError(t, json.NewEncoder(response).Encode(events))
	}))
	t.Cleanup(server.Close)

	const numbers = `select array_agg(number order by line) from entries`
	w.Send(history[0], history[3], history[4])
	w.Start(nil, "-archive", server.URL, "-after", "200ms")
	w.Expect(numbers, "{1,2,3,4,5}")

	// The originals come after all.
	w.Send(history[1], history[2])
	w.Drain("ledger")
	w.Expect(numbers, "{1,2,3,4,5}")
	w.ExpectUnsettled()
}
