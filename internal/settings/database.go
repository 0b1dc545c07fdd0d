package settings

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Database is the setting that every program needs.
type Database struct {
	DatabaseURL string `env:"DATABASE_URL,notEmpty"`
}

// Pool returns a pool that connects when it is first used. size is its number of
// connections, unless the URL has pool_max_conns.
func (d Database) Pool(ctx context.Context, size int) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(d.DatabaseURL)
	if err != nil || spillsPassword.MatchString(d.DatabaseURL) { // pgx's error may show the password
		return nil, errors.New("DATABASE_URL is not a valid PostgreSQL connection string, such as " +
			"postgres://user:password@host:5432/database; special characters in a password need percent-encoding")
	}
	if !strings.Contains(d.DatabaseURL, "pool_max_conns") {
		config.MaxConns = int32(size)
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 5*time.Second)
	config.PingTimeout = cmp.Or(config.PingTimeout, 2*time.Second)
	if !strings.Contains(d.DatabaseURL, "default_query_exec_mode") {
		config.BeforeConnect = new(poolerCheck).chooseMode
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// spillsPassword matches a URL in which an unescaped @, / or ? may have moved a part
// of the password to where errors would quote it: an @ that doesn't end the user
// information, and isn't in the value of a parameter.
var spillsPassword = regexp.MustCompile(`^postgres(ql)?://[^@/?#]*[@/?#][^=]*@`)

// poolerCheck does without named prepared statements behind a pooler, which may
// hand each transaction to another backend.
type poolerCheck struct{ mode atomic.Int32 }

func (p *poolerCheck) chooseMode(ctx context.Context, config *pgx.ConnConfig) error {
	if p.mode.Load() == 0 {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
		defer cancel()
		var backend uint32
		if err := conn.QueryRow(ctx, "select pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&backend); err != nil {
			return err
		}
		mode := pgx.QueryExecModeCacheStatement
		if backend != conn.PgConn().PID() { // a pooler announces a process id of its own making
			mode = pgx.QueryExecModeCacheDescribe
		}
		p.mode.Store(int32(mode))
	}
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecMode(p.mode.Load())
	}
	return nil
}
