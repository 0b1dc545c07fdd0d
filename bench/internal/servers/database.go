package servers

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Database is one run's database.
type Database struct {
	Name string
	URL  url.URL
	Pool *pgxpool.Pool

	admin *pgxpool.Pool
}

// NewDatabase creates a database, runs setup in it, and leaves the server freshly checkpointed.
func (s *Servers) NewDatabase(ctx context.Context, setup string) (*Database, error) {
	server, err := url.Parse(s.address.PostgresURL)
	if err != nil {
		return nil, err
	}
	db := &Database{Name: "run_" + strings.ToLower(rand.Text()[:10]), URL: *server, admin: s.admin}
	db.URL.Path = db.Name
	if _, err := s.admin.Exec(ctx, "create database "+db.Name); err != nil {
		return nil, err
	}
	if db.Pool, err = pgxpool.New(ctx, db.URL.String()); err != nil {
		return nil, err
	}
	if _, err := db.Pool.Exec(ctx, setup+"; checkpoint"); err != nil {
		db.Drop()
		return nil, err
	}
	return db, nil
}

// Drop removes the database, also after an interrupt. At worst it stays until the server ends.
func (db *Database) Drop() {
	db.Pool.Close()
	_, _ = db.admin.Exec(context.Background(), "drop database "+db.Name+" with (force)")
}

// Written returns the server's position in its WAL and the database's size, in bytes.
func (db *Database) Written(ctx context.Context) (wal, disk float64, err error) {
	err = db.admin.QueryRow(ctx, `select pg_current_wal_insert_lsn() - '0/0', pg_database_size($1)`, db.Name).Scan(&wal, &disk)
	return wal, disk, err
}

// LastCommit returns when the newest row of the tables was committed.
func (db *Database) LastCommit(ctx context.Context, tables []string) (at time.Time, err error) {
	writers := "select distinct xmin as id from " + strings.Join(tables, " union all select distinct xmin from ")
	err = db.Pool.QueryRow(ctx, "select max(pg_xact_commit_timestamp(id)) from ("+writers+") writers").Scan(&at)
	return at, err
}

// CountStatements is the setup after which Statements counts those of new connections.
const CountStatements = `do $$ begin
	execute format('alter database %I set pg_stat_statements.track = top', current_database());
end $$`

// Statements returns how many statements have run in the database, BEGIN and COMMIT included.
func (db *Database) Statements(ctx context.Context) (count float64, err error) {
	err = db.admin.QueryRow(ctx, `
		select coalesce(sum(calls), 0) from pg_stat_statements join pg_database d on d.oid = dbid
		where datname = $1`, db.Name).Scan(&count)
	return count, err
}
