package stockservice

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// guarded requires the token. Without one, it requires a loopback name in Host, or
// any web page could reach the service by pointing its own name at 127.0.0.1.
func (s *Service) guarded(handle endpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		switch token := s.config.Token; {
		case token == "" && !IsLoopback(r.Host):
			return newProblem(http.StatusForbidden, "foreign_host", "without a token, the service answers only as localhost or a loopback address")
		case token != "" && !bears(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			return newProblem(http.StatusUnauthorized, "unauthorized", "the Authorization header needs the service's bearer token")
		}
		return handle(w, r)
	}
}

func bears(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests have one length, so the time taken tells nothing of the token's.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// IsLoopback reports whether a host, with or without a port, can only be this machine.
func IsLoopback(addr string) bool {
	host := (&url.URL{Host: addr}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
