// Package migrate applies numbered SQL files. It keeps no session state, so it
// works through a transaction pooler, and it runs no DDL when there is nothing to do.
package migrate

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Set is one component's migrations: the files named like 001_name.sql, anywhere in Files.
type Set struct {
	Component string
	Files     fs.FS
}

// Step is one migration.
type Step struct {
	Version int
	SQL     string
}

// Steps returns the migrations in order.
func (s Set) Steps() ([]Step, error) {
	var steps []Step
	err := fs.WalkDir(s.Files, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".sql" {
			return err
		}
		number, _, _ := strings.Cut(path.Base(name), "_")
		version, err := strconv.Atoi(number)
		if err != nil || slices.ContainsFunc(steps, func(s Step) bool { return s.Version == version }) {
			return fmt.Errorf("migration %s of %s needs a number of its own, as in 001_name.sql", name, s.Component)
		}
		sql, err := fs.ReadFile(s.Files, name)
		steps = append(steps, Step{version, string(sql)})
		return err
	})
	slices.SortFunc(steps, func(a, b Step) int { return a.Version - b.Version })
	return steps, err
}

// The timeout frees the lock if the process that holds it freezes.
const prepare = `
	set local idle_in_transaction_session_timeout = '20s';
	select pg_advisory_xact_lock(hashtext('holdfast'), 0)`

// Ledger creates the table that records the applied migrations.
const Ledger = `
do $$ begin
	if to_regnamespace('holdfast') is null then create schema holdfast; end if;
	if to_regclass('holdfast.migration') is null then
		create table holdfast.migration (
			component  text,
			version    integer,
			applied_at timestamptz not null default now(),
			primary key (component, version));
	end if;
end $$;`

// Apply brings the database up to date, in one transaction. Any number of
// processes may call it at once.
func (s Set) Apply(ctx context.Context, pool *pgxpool.Pool) error {
	steps, err := s.Steps()
	if err != nil {
		return err
	}
	err = pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if todo, err := s.missing(ctx, tx, steps); err != nil || len(todo) == 0 {
			return err
		}
		if _, err := tx.Exec(ctx, prepare); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, Ledger); err != nil {
			return err
		}
		todo, err := s.missing(ctx, tx, steps) // another process may have had the lock first
		if err != nil {
			return err
		}
		for _, step := range todo {
			if _, err := tx.Exec(ctx, step.SQL); err != nil {
				return fmt.Errorf("migration %d: %w", step.Version, err)
			}
			if _, err := tx.Exec(ctx, `insert into holdfast.migration values ($1, $2)`, s.Component, step.Version); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("migrating %s: %w", s.Component, err)
	}
	return nil
}

func (s Set) missing(ctx context.Context, tx pgx.Tx, steps []Step) ([]Step, error) {
	var exists bool
	// Not to_regclass, whose cached "no" could outlast the wait for the lock.
	err := tx.QueryRow(ctx, `select exists (select from pg_tables where schemaname = 'holdfast' and tablename = 'migration')`).Scan(&exists)
	if err != nil || !exists {
		return steps, err
	}
	rows, _ := tx.Query(ctx, `select version from holdfast.migration where component = $1`, s.Component)
	applied, err := pgx.CollectRows(rows, pgx.RowTo[int])
	return slices.DeleteFunc(slices.Clone(steps), func(step Step) bool { return slices.Contains(applied, step.Version) }), err
}
