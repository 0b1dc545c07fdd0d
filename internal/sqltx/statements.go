package sqltx

import (
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// maxStatements bounds what SQL that is built anew for each event can pile up.
const maxStatements = 512

// Statements remembers the statements of a pool's sessions.
type Statements struct {
	// named is false where the server may forget a prepared statement: behind a pooler.
	named bool
	mu    sync.RWMutex
	known map[string]*pgconn.StatementDescription
}

// NewStatements follows the query mode of the pool's connections.
func NewStatements(config *pgx.ConnConfig) *Statements {
	return &Statements{
		named: config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement,
		known: map[string]*pgconn.StatementDescription{},
	}
}

// Forget drops descriptions that a change of schema may have outdated.
func (c *Statements) Forget() {
	if c.named {
		return // those live and die with their connection
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.known)
}

func (s *Session) describe(sql string) (*pgconn.StatementDescription, error) {
	c := s.statements
	c.mu.RLock()
	description, known := c.known[sql]
	keep := known || len(c.known) < maxStatements
	c.mu.RUnlock()
	if known && !c.named {
		return description, nil
	}
	name := ""
	if keep && c.named {
		name = sql
	}
	s.activity.Waiting.Store(true)
	description, err := s.conn.Prepare(s.ctx, name, sql)
	s.answered()
	if err == nil && keep && !known {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.known[sql] = description
	}
	return description, err
}
