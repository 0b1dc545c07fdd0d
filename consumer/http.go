package consumer

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const defaultHTTPAddr = "127.0.0.1:9464"

func serveHealth(addr string, consumers []*Consumer) (*http.Server, error) {
	listener, err := net.Listen("tcp", cmp.Or(addr, defaultHTTPAddr))
	if err != nil && addr == "" { // another consumer on this host has the default port
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("HTTP_ADDR: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		var problems []error
		for _, c := range consumers {
			problems = append(problems, c.Ready())
		}
		if err := errors.Join(problems...); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	slog.Info("serving health checks", "addr", listener.Addr().String())
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	return server, nil
}
