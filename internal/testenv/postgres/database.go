package postgres

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

// Database is one database of a Server. Its URLs name the superuser, with the password.
type Database struct {
	Name string
	// URL leads through PgBouncer if there is one.
	URL string
	// DirectURL never does.
	DirectURL string
}

// NewDatabase creates an empty database.
func (s *Server) NewDatabase(ctx context.Context) (Database, error) {
	name := fmt.Sprintf("holdfast_%d", s.databases.Add(1))
	db := Database{Name: name, URL: s.url(s.port, name), DirectURL: s.url(s.port, name)}
	if s.bouncer != nil {
		db.URL = s.url(s.bouncer.port, name)
	}
	return db, s.Exec(ctx, "create database "+name)
}

// DropDatabase removes a database, and ends the connections to it.
func (s *Server) DropDatabase(ctx context.Context, db Database) error {
	return s.Exec(ctx, "drop database "+db.Name+" with (force)")
}

// Exec runs SQL as the superuser, in the maintenance database.
func (s *Server) Exec(ctx context.Context, sql string) error {
	return execute(ctx, s.url(s.port, "postgres"), sql)
}

// Pool opens a pool on URL.
func (db Database) Pool(ctx context.Context) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(db.URL)
	if err != nil {
		return nil, err
	}
	config.MaxConns = 16 // the default follows the number of cores, and tests shouldn't
	if db.URL != db.DirectURL {
		// Named prepared statements don't survive a pooler's change of connection.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return pgxpool.NewWithConfig(ctx, config)
}

func (s *Server) url(port int, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", superuser, s.password, cmp.Or(s.attached, host.Addr(port)), database)
}

func execute(ctx context.Context, url, sql string) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}
