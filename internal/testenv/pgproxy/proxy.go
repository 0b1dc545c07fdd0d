// Package pgproxy stands between clients and a real PostgreSQL server, and breaks their connections
// at a chosen message of the protocol. It changes no byte, and speaks no TLS.
package pgproxy

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

// Proxy forwards to one server. Its methods may be called concurrently.
type Proxy struct {
	// URL is the database's URL, by way of this proxy.
	URL string

	server   string
	listener net.Listener
	trap     atomic.Pointer[Trap]

	mu    sync.Mutex
	links map[*link]struct{}
}

// New starts a proxy on loopback for the server in a database URL.
func New(databaseURL string) (*Proxy, error) {
	address, err := url.Parse(databaseURL)
	if err != nil {
		return nil, fmt.Errorf("start a proxy: %w", err)
	}
	listener, err := net.Listen("tcp", host.Addr(0))
	if err != nil {
		return nil, fmt.Errorf("start a proxy: %w", err)
	}
	p := &Proxy{server: address.Host, listener: listener, links: map[*link]struct{}{}}
	address.Host = listener.Addr().String()
	p.URL = address.String()
	go p.accept()
	return p, nil
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		go p.serve(client)
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client: client, server: server, trap: &p.trap}
	p.mu.Lock()
	p.links[l] = struct{}{}
	p.mu.Unlock()

	l.run()

	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

func (p *Proxy) open() []*link {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.links))
}

// Silence makes the open connections swallow everything, even a close, as a firewall does that has
// forgotten them. New connections work.
func (p *Proxy) Silence() {
	for _, l := range p.open() {
		l.silent.Store(true)
	}
}

// Cut closes the open connections, silent ones too.
func (p *Proxy) Cut() {
	for _, l := range p.open() {
		l.close()
	}
}

// Close ends the proxy and its connections.
func (p *Proxy) Close() {
	p.listener.Close()
	if trap := p.trap.Load(); trap != nil {
		trap.Release()
	}
	p.Cut()
}
