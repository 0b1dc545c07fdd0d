package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhoIsServed(t *testing.T) {
	const token = "correct-horse-battery"
	served := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("served")) })
	for _, c := range []struct {
		token, host, authorization string
		status                     int
		body                       string
	}{
		{"", "localhost:8080", "", 200, "served"},
		{"", "[::1]:8080", "", 200, "served"},
		{"", "127.0.0.1", "", 200, "served"},
		{"", "shop.example:8080", "", 403, `"code":"foreign_host"`},
		{token, "localhost", "", 401, `"code":"unauthorized"`},
		{token, "localhost", "Bearer correct-horse", 401, `"code":"unauthorized"`},
		{token, "localhost", "Basic " + token, 401, `"code":"unauthorized"`},
		{token, "shop.example", "Bearer " + token, 200, "served"},
		{token, "shop.example", "bearer " + token, 200, "served"},
	} {
		request, answer := httptest.NewRequest("GET", "http://"+c.host+"/stocks/A", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", c.authorization)
		guarded(c.token, served).ServeHTTP(answer, request)
		assert.Equal(t, c.status, answer.Code, c)
		assert.Contains(t, answer.Body.String(), c.body, c)
	}
}
