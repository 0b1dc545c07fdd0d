// Package outboxdb is what the outbox's writers and its relay share: the schema,
// the relay's statements, and the hint that a message was written.
package outboxdb

import (
	"embed"

	"github.com/holdfast/holdfast/internal/migrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Schema creates the outbox's tables.
var Schema = migrate.Set{Component: "outbox", Files: migrations}

// MaxSize bounds a message. The relay's client takes more than this, so only a
// broker ever refuses one.
const MaxSize = 32 << 20
