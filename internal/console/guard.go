package console

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/serve"
)

// Access says where the console listens, and who may use it.
type Access struct {
	// Addr is the host and port to listen on.
	Addr string
	// Token must come with every request for data. It is optional on loopback.
	Token string
	// Hosts are the names that the console is reached by, other than localhost.
	Hosts []string
}

const minTokenLength = 16

// policy lets the page load its own files and nothing else. With Trusted Types
// required and no policy allowed, the browser refuses to parse any string as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// check refuses settings that would open the console to a network without a token.
func (a Access) check() error {
	if _, _, err := net.SplitHostPort(a.Addr); err != nil {
		return fmt.Errorf("the console's address must be a host and a port, such as 127.0.0.1:8090: %w", err)
	}
	switch {
	case a.Token == "" && !a.local():
		return fmt.Errorf("the console can be reached from other machines at %s, so it needs HOLDFAST_CONSOLE_TOKEN", a.Addr)
	case a.Token == "" && len(a.Hosts) > 0:
		return errors.New("a host name opens the console to other machines, so it needs HOLDFAST_CONSOLE_TOKEN")
	case a.Token != "" && len(a.Token) < minTokenLength:
		return fmt.Errorf("HOLDFAST_CONSOLE_TOKEN must have at least %d characters", minTokenLength)
	case strings.ContainsFunc(a.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("HOLDFAST_CONSOLE_TOKEN travels in a header, so it must be printable ASCII without spaces")
	}
	return nil
}

func (a Access) local() bool { return serve.IsLoopback(a.Addr) }

// knows stops DNS rebinding, in which another site points its own name at the
// console. That takes a name, so a console on a network answers to any IP address.
func (a Access) knows(hostPort string) bool {
	host := serve.Hostname(hostPort)
	_, err := netip.ParseAddr(host)
	listed := slices.ContainsFunc(a.Hosts, func(name string) bool { return serve.Hostname(name) == host })
	return listed || serve.IsLoopback(hostPort) || !a.local() && (err == nil || host != "" && host == serve.Hostname(a.Addr))
}

// guard stands before everything that the console serves.
func (a Access) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if !a.knows(r.Host) {
			refuse(w, http.StatusForbidden, "The console doesn't answer to this host name. Add it with --allow-host.")
			return
		}
		next.ServeHTTP(w, r)
	})
}

// guardData also stands before the data. The page's own files hold none, so a
// link in an alert can open them, and they can ask for the token.
func (a Access) guardData(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asWrite := *r
		asWrite.Method = http.MethodPost // Check would let every read pass
		switch {
		case origins.Check(&asWrite) != nil:
			refuse(w, http.StatusForbidden, "The console doesn't answer requests from other sites.")
		case a.Token != "" && !serve.Bears(r, a.Token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "The token is missing or wrong.")
		default:
			next.ServeHTTP(w, r)
		}
	})
}
