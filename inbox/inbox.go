package inbox

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/fold"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/migrate"
	"github.com/holdfast/holdfast/internal/spec"
	"github.com/holdfast/holdfast/internal/sqltx"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Migrate creates or updates the schema holdfast. A consumer does so as it starts; this
// is for one that may not run DDL. Any number of processes may call it at once, and it
// runs no DDL when there is nothing to do.
func Migrate(ctx context.Context, pool *pgxpool.Pool) error {
	return migrate.Set{Component: "holdfast", Files: migrations}.Apply(ctx, pool)
}

// Settings tune a consumer's inbox. The zero value has the defaults.
type Settings struct {
	// MaxAttempts is how often an event may fail before it is parked. Default: 10.
	MaxAttempts int
	// RetryBackoff is the first delay. It doubles up to five minutes. Default: 1s.
	RetryBackoff time.Duration
	// HandlerTimeout bounds one run of a handler, not counting waits for locks. A
	// frozen instance keeps its locks for five seconds longer. Default: 30s.
	HandlerTimeout time.Duration
	// IgnoreTypes adds to the registry's ignore rules.
	IgnoreTypes []string
	// Retention is how long settled events are remembered. Default: for good.
	Retention time.Duration
	// Records are the limits on a record.
	Records event.Settings
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// MeterProvider and TracerProvider default to OpenTelemetry's global ones.
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
	// SampleEvent says whether an event's span is offered to the TracerProvider at
	// all, which saves the cost of one that it would drop. parent is the producer's
	// span, and invalid if there is none. Default: yes, unless parent is not sampled.
	SampleEvent func(parent trace.SpanContext) bool
}

var (
	// ErrRefused is a start that waiting won't cure.
	ErrRefused = errors.New("refusing to start")
	// ErrOutdated says that the database no longer is what this inbox has seen: it
	// went back in time, or a resume point was taken over. Open a new inbox, and
	// read again from its resume points.
	ErrOutdated = errors.New("the database has changed under this consumer")
	// ErrPaused says that an operator has paused the consumer.
	ErrPaused = errors.New("an operator has paused the consumer")
	// ErrReplaced says that a rebuild has been swapped in for the consumer, for good.
	ErrReplaced = errors.New("a rebuild has replaced the consumer")

	errWentBack = fmt.Errorf("%w: it went back in time, as after a restore or a failover", ErrOutdated)
)

// Inbox is one consumer's session with the database, for a record source to drive. It is
// safe for concurrent use.
type Inbox struct {
	pool       *pgxpool.Pool
	consumer   *spec.Consumer
	settings   Settings
	log        *slog.Logger
	telemetry  *telemetry
	id         int32
	live       inboxdb.Consumer // the consumer that it rebuilds; its id is 0 if there is none
	swapped    atomic.Bool
	statements *sqltx.Statements
	suspects   suspects
	contention contention
	panics     atomic.Int64

	origins [1 << 14]originSlot

	session counter
	mu      sync.Mutex
	lanes   []*Lane
}

// Open applies the migrations, checks the consumer against what is stored of it,
// and starts a session. Any error but [ErrRefused] and [ErrReplaced] may pass.
func Open(ctx context.Context, pool *pgxpool.Pool, r *handlers.Registry, settings Settings) (*Inbox, error) {
	consumer, err := spec.Of(r)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	consumer.Ignored = append(consumer.Ignored, settings.IgnoreTypes...)
	settings.MaxAttempts = cmp.Or(settings.MaxAttempts, 10)
	settings.RetryBackoff = cmp.Or(settings.RetryBackoff, time.Second)
	settings.HandlerTimeout = cmp.Or(settings.HandlerTimeout, 30*time.Second)
	if min(settings.RetryBackoff, settings.HandlerTimeout, settings.Retention) < 0 || settings.MaxAttempts < 0 {
		return nil, fmt.Errorf("%w: MaxAttempts, RetryBackoff, HandlerTimeout and Retention can't be negative", ErrRefused)
	}
	in := &Inbox{
		pool: pool, consumer: consumer, settings: settings,
		log:        cmp.Or(settings.Logger, slog.Default()).With("consumer", consumer.Name),
		statements: new(sqltx.Statements),
		telemetry:  newTelemetry(ctx, consumer.Name, settings),
	}
	in.session.id = ident.Random()
	for _, step := range []func(context.Context) error{in.migrate, in.checkNotReplaced, in.checkTables, in.register, in.startSession, in.loadSuspects} {
		if err := step(ctx); err != nil {
			if errors.Is(err, fold.ErrUnfit) || fault.Code(err) != "" && fault.Of(err) < fault.Trouble {
				err = fmt.Errorf("%w: %w", ErrRefused, err)
			}
			return nil, err
		}
	}
	return in, nil
}

func (in *Inbox) migrate(ctx context.Context) error {
	// A migration may take long, but a connection that has gone silent must not.
	if err := in.exchange(ctx, func(s *sqltx.Session) { s.Control("select") }); err != nil {
		return err
	}
	if err := Migrate(ctx, in.pool); err != nil {
		return err
	}
	for _, set := range in.consumer.Migrations {
		if err := set.Apply(ctx, in.pool); err != nil {
			return err
		}
	}
	return nil
}

func (in *Inbox) checkTables(ctx context.Context) error {
	var cache *fold.Cache
	err := in.exchange(ctx, func(s *sqltx.Session) {
		cache = fold.NewCache(s, nil)
		for _, table := range in.consumer.Tables {
			cache.Open(table, true)
		}
	})
	for _, table := range in.consumer.Tables {
		if err == nil {
			err = cache.Check(table)
		}
		if why := table.EventByEvent(); err == nil && why != "" {
			in.log.Info("storing a fold's table event by event, which is slower", "table", table.Name(), "because", why)
		}
	}
	return err
}

// register stores the consumer's order, or checks it against the stored one.
func (in *Inbox) register(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	name, declared := in.consumer.Name, in.consumer.Rules
	stored, err := inboxdb.Register(ctx, in.pool, name, declared)
	if err != nil {
		return err
	}
	if in.id = stored.ID; stored.Rules != declared {
		return fmt.Errorf("%w: consumer %q declares the order %s, but its positions were kept under %s; "+
			"declare that again, or rebuild under a new name", ErrRefused, name, declared, stored.Rules)
	}
	return in.tieToLive(ctx, stored)
}

// queryTimeout bounds every exchange with the database but a lane's transaction.
const queryTimeout = 10 * time.Second

// exchange sends statements as one pipeline. That is one transaction, which ends
// without another word from us, so a frozen process can't keep its locks.
func (in *Inbox) exchange(ctx context.Context, queue func(*sqltx.Session)) error {
	conn, err := in.acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	bounded, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	session := sqltx.NewSession(bounded, conn.Conn(), in.statements, new(sqltx.Activity))
	queue(session)
	if err = session.Flush(); err != nil {
		_ = conn.Conn().Close(bounded) // it may lead to a standby, or hold outdated statements
	}
	return err
}

func (in *Inbox) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	bounded, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	conn, err := in.pool.Acquire(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		in.pool.Reset() // if one connection has gone silent, the others probably have too
		return nil, fmt.Errorf("no database connection within %s: %w", queryTimeout, err)
	}
	return conn, err
}

func (in *Inbox) allLanes() []*Lane {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.lanes)
}
