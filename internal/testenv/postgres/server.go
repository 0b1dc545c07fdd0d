// Package postgres runs a real, temporary PostgreSQL server on loopback, as root or not.
//
// The programs come from the directory in HOLDFAST_TEST_POSTGRES_BIN, else from the installed
// server, else from a download that is kept in the user's cache. With HOLDFAST_TEST_PGBOUNCER=1,
// database URLs lead through PgBouncer in transaction mode.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

const (
	superuser    = "postgres"
	startTimeout = 2 * time.Minute
)

// Options configures a server. The zero value suits tests.
type Options struct {
	// Fsync makes commits wait for the disk, as in production. Without it a Crash still loses no
	// commit, since the operating system survives.
	Fsync bool
	// Settings are server parameters. They override the defaults.
	Settings map[string]string
}

// Server is a PostgreSQL cluster of its own. Start, Stop, Crash and Close must not run concurrently
// with each other.
type Server struct {
	dir       *host.Dir
	bin       string
	account   *syscall.Credential
	port      int
	attached  string // the address of a server that runs elsewhere
	password  string
	settings  map[string]string
	postgres  *process.Process
	bouncer   *bouncer
	databases atomic.Int64
}

// New creates a cluster and starts it.
func New(ctx context.Context, options Options) (*Server, error) {
	dir, err := host.TempDir("postgres")
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, password: rand.Text(), settings: map[string]string{
		"listen_addresses":        host.Loopback,
		"unix_socket_directories": "",
		"max_connections":         "400",
		"timezone":                "UTC",
		"fsync":                   strconv.FormatBool(options.Fsync),
	}}
	maps.Copy(s.settings, options.Settings)

	err = s.create(ctx)
	if err == nil {
		err = s.Start(ctx)
	}
	if err == nil && os.Getenv("HOLDFAST_TEST_PGBOUNCER") == "1" {
		err = s.startBouncer(ctx)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("start PostgreSQL: %w", err)
	}
	return s, nil
}

// Attach stands for a server that runs elsewhere. It can make databases, but can't be stopped.
func Attach(addr, password string) (*Server, error) {
	dir, err := host.TempDir("postgres")
	return &Server{dir: dir, attached: addr, password: password}, err
}

func (s *Server) create(ctx context.Context) (err error) {
	if s.account, err = unprivilegedAccount(); err != nil {
		return err
	}
	if err := s.own(s.Dir()); err != nil {
		return err
	}
	if s.bin, err = findPrograms(s.Dir()); err != nil {
		return err
	}
	if s.port, err = host.FreePort(); err != nil {
		return err
	}
	if err := s.writeFile("password", s.password); err != nil {
		return err
	}
	return process.Run(ctx, s.Command("initdb", "--pgdata", s.DataDir(), "--username", superuser,
		"--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"))
}

// Start starts a stopped or crashed server on its old port, from whatever DataDir then holds, and
// waits until it takes connections.
func (s *Server) Start(ctx context.Context) error {
	args := []string{"-D", s.DataDir(), "-p", strconv.Itoa(s.port)}
	for name, value := range s.settings {
		args = append(args, "-c", name+"="+value)
	}
	// SIGKILL would leave the backends and the shared memory behind.
	postgres, err := process.Start(s.Command("postgres", args...), syscall.SIGQUIT)
	if err != nil {
		return err
	}
	s.postgres = postgres
	return awaitConnections(ctx, postgres, s.url(s.port, "postgres"))
}

func awaitConnections(ctx context.Context, server *process.Process, url string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return server.Until(ctx, func(ctx context.Context) error { return execute(ctx, url, "select") })
}

// Stop shuts the server down cleanly, without waiting for its clients.
func (s *Server) Stop(ctx context.Context) error {
	if err := s.postgres.Signal(syscall.SIGINT); err != nil {
		return fmt.Errorf("stop PostgreSQL: %w", err)
	}
	_, err := s.postgres.Wait(ctx)
	return err
}

// Crash ends the server with no checkpoint, so that the next Start recovers from the log.
func (s *Server) Crash() { s.postgres.Kill() }

// Close ends the server and removes its files.
func (s *Server) Close() {
	if s.bouncer != nil {
		s.bouncer.process.Kill()
	}
	if s.postgres != nil {
		s.Crash()
	}
	s.dir.Remove()
}

// Dir is where Command's programs may write, for dumps and backups. Close removes it.
func (s *Server) Dir() string { return s.dir.Path }

// DataDir is the cluster's data directory, inside Dir.
func (s *Server) DataDir() string { return filepath.Join(s.Dir(), "data") }

// Addr is the server's own host and port.
func (s *Server) Addr() string { return cmp.Or(s.attached, host.Addr(s.port)) }

// Logs returns the server's log since its last start.
func (s *Server) Logs() string { return s.postgres.Logs() }
