// Package serve has the HTTP listener, the probes and the access checks that Holdfast's programs share.
package serve

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const defaultAddr = "127.0.0.1:9464"

// Probes returns a mux with /healthz, /readyz and /metrics. ready must answer from memory.
func Probes(ready func() error, metrics http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.Handle("GET /metrics", metrics)
	return mux
}

// Start serves on HTTP_ADDR's value, which may be empty, until the server is closed.
func Start(addr string, handler http.Handler) (*http.Server, error) {
	listener, err := net.Listen("tcp", cmp.Or(addr, defaultAddr))
	if err != nil && addr == "" { // another program on this host has the default port
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("HTTP_ADDR: %w", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	slog.Info("serving health checks", "addr", listener.Addr().String())
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	return server, nil
}
