package sqltx

import (
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// maxStatements bounds what SQL that is built anew for each event can pile up.
const maxStatements = 512

// Statements remembers the statements of a pool's sessions. The zero value is ready.
type Statements struct {
	mu    sync.RWMutex
	known map[string]*pgconn.StatementDescription
}

// Forget drops descriptions that a change of schema may have outdated.
func (c *Statements) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = nil
}

// keepsStatements reports whether the connection's query mode lets it keep prepared
// statements, which behind a pooler it doesn't.
func keepsStatements(conn *pgx.Conn) bool {
	const key = "holdfast.keepsStatements" // conn.Config is a deep copy, too slow for each batch
	data := conn.PgConn().CustomData()
	keeps, known := data[key].(bool)
	if !known {
		keeps = conn.Config().DefaultQueryExecMode == pgx.QueryExecModeCacheStatement
		data[key] = keeps
	}
	return keeps
}

func (s *Session) describe(sql string) (*pgconn.StatementDescription, error) {
	c := s.statements
	c.mu.RLock()
	description, known := c.known[sql]
	keep := known || len(c.known) < maxStatements
	c.mu.RUnlock()
	if known && !s.named && description.Name == "" {
		return description, nil
	}
	name := ""
	if keep && s.named {
		name = sql
	}
	s.wait()
	description, err := s.conn.Prepare(s.ctx, name, sql)
	s.answered()
	if err == nil && keep && !known {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.known == nil {
			c.known = map[string]*pgconn.StatementDescription{}
		}
		c.known[sql] = description
	}
	return description, err
}
