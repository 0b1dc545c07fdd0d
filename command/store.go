package command

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/migrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Migrate creates or updates the table holdfast.command. Any number of processes
// may call it at once, and it runs no DDL when there is nothing to do.
func Migrate(ctx context.Context, pool *pgxpool.Pool) error {
	return migrate.Set{Component: "command", Files: migrations}.Apply(ctx, pool)
}

// Config tunes a store. The zero value has the defaults.
type Config struct {
	// Scope keeps this store's keys apart from those of other services in the database.
	Scope string
	// Timeout bounds one call of Run, and how long a frozen process keeps its locks. Default: 30s.
	Timeout time.Duration
	// Retention is how long [Store.Cleanup] leaves a key alone. Default: for good.
	Retention time.Duration
}

// Store remembers idempotency keys in PostgreSQL. It is safe for concurrent use.
type Store struct {
	pool   *pgxpool.Pool
	config Config
}

// NewStore returns a store on a database that has had [Migrate]. It does no I/O.
func NewStore(pool *pgxpool.Pool, config Config) (*Store, error) {
	if config.Timeout < 0 || config.Retention < 0 {
		return nil, errors.New("command: Timeout and Retention can't be negative")
	}
	if problem := nameProblem(config.Scope); problem != "" {
		return nil, fmt.Errorf("command: Scope %s", problem)
	}
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	return &Store{pool: pool, config: config}, nil
}

// cleanupPages is the part of the table that one transaction of Cleanup looks at.
const cleanupPages = 64

// cleanupSQL walks the table by address, since an index on time would cost every command.
const cleanupSQL = `
	delete from holdfast.command
	where ctid >= format('(%s,0)', $1::int8)::tid and ctid < format('(%s,0)', $2::int8)::tid
	  and scope = $3 and created_at < now() - $4::interval`

// Cleanup forgets the keys that are older than the retention, in small transactions,
// and returns how many. A forgotten key runs its command again. Without a retention
// it does nothing.
func (s *Store) Cleanup(ctx context.Context) (removed int64, err error) {
	if s.config.Retention == 0 {
		return 0, nil
	}
	var pages int64
	err = s.pool.QueryRow(ctx, `select pg_relation_size('holdfast.command') / current_setting('block_size')::int8`).Scan(&pages)
	if err != nil {
		return 0, err
	}
	for page := int64(0); page < pages; page += cleanupPages {
		tag, err := s.pool.Exec(ctx, cleanupSQL, page, page+cleanupPages, s.config.Scope, s.config.Retention)
		if err != nil {
			return removed, err
		}
		removed += tag.RowsAffected()
	}
	return removed, nil
}
