package main

import (
	"net/http"

	"github.com/holdfast/holdfast/examples/stockservice"
	"github.com/holdfast/holdfast/internal/serve"
)

// guarded requires the token. Without one, it requires a loopback name in Host, or
// any web page could reach the service by pointing its own name at 127.0.0.1.
func guarded(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case token == "" && !serve.IsLoopback(r.Host):
			stockservice.Refuse(w, http.StatusForbidden, "foreign_host", "without a token, the service answers only as localhost or a loopback address")
		case token != "" && !serve.Bears(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			stockservice.Refuse(w, http.StatusUnauthorized, "unauthorized", "the Authorization header needs the service's bearer token")
		default:
			next.ServeHTTP(w, r)
		}
	})
}
