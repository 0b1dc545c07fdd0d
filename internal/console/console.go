// Package console serves the operator's web page: what is stuck, why, and the
// actions that release it. The page is plain files, embedded as they are.
package console

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
)

//go:embed page
var embedded embed.FS

// Console is the page and its API, for the consumers of one database.
type Console struct {
	access   Access
	pool     *pgxpool.Pool
	operator *inbox.Operator
	views    *inspect.Views
	monitor  *monitor
}

// New checks the access settings. It needs no answer from the database: the console
// is most wanted when things are down.
func New(pool *pgxpool.Pool, access Access) (*Console, error) {
	if err := access.check(); err != nil {
		return nil, err
	}
	return &Console{access: access, pool: pool, operator: inbox.NewOperator(pool), views: inspect.New(pool), monitor: newMonitor(pool)}, nil
}

// Serve samples the database and answers requests, until ctx ends. It calls
// listening with the page's address first.
func (c *Console) Serve(ctx context.Context, listening func(url string)) error {
	listener, err := net.Listen("tcp", c.access.Addr)
	if err != nil {
		return err
	}
	listening("http://" + listener.Addr().String())

	server := &http.Server{Handler: c.handler(), ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(listener) })
	group.Go(func() error {
		c.monitor.run(ctx)
		return server.Close()
	})
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (c *Console) handler() http.Handler {
	api := http.NewServeMux()
	api.Handle("GET /api/overview", reading(c.overview))
	api.Handle("GET /api/events", reading(c.events))
	api.Handle("GET /api/event", reading(c.event))
	api.Handle("GET /api/key", reading(c.key))
	api.Handle("GET /api/history", reading(c.history))
	api.Handle("GET /api/outbox", reading(c.outbox))
	api.Handle("POST /api/actions", answering(c.act))
	api.Handle("POST /api/outbox/actions", answering(c.actOnOutbox))

	page, _ := fs.Sub(embedded, "page") // fails only on an invalid name
	mux := http.NewServeMux()
	mux.Handle("/api/", c.access.guardData(api))
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	mux.Handle("/", http.FileServerFS(page))
	return c.access.guard(mux)
}
