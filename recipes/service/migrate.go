package main

import (
	"context"
	"embed"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	tern "github.com/jackc/tern/v2/migrate"

	"github.com/holdfast/holdfast/inbox"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrate runs before each release, as the database's owner. role is the one that will serve.
func migrate(ctx context.Context, pool *pgxpool.Pool, role string) error {
	// Not a numbered step: a new version of Holdfast may bring migrations of its own.
	if err := inbox.Migrate(ctx, pool); err != nil {
		return err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		migrator, err := tern.NewMigrator(ctx, conn.Conn(), "public.schema_version")
		if err != nil {
			return err
		}
		migrator.Data["role"] = pgx.Identifier{role}.Sanitize()
		if err := migrator.LoadMigrations(files); err != nil {
			return err
		}
		return migrator.Migrate(ctx)
	})
}
