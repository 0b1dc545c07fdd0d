package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

// Backup is a physical copy of a cluster. It can be used once.
type Backup struct{ dir string }

// Backup copies the running cluster, with pg_basebackup.
func (s *Server) Backup(ctx context.Context) (Backup, error) {
	backup := Backup{dir: filepath.Join(s.Dir(), "backup-"+rand.Text())}
	return backup, process.Run(ctx, s.Command("pg_basebackup", "--pgdata", backup.dir,
		"--checkpoint=fast", "--no-sync", "--no-manifest"))
}

// Restore crashes the server and starts the backup in its place. Every later commit is lost.
func (s *Server) Restore(ctx context.Context, backup Backup) error {
	s.Crash()
	if err := errors.Join(os.RemoveAll(s.DataDir()), os.Rename(backup.dir, s.DataDir())); err != nil {
		return err
	}
	return s.Start(ctx)
}

// FailOver is Restore by way of a replica that has received nothing since the backup: the address
// first leads to a read-only standby, which is then promoted to a new timeline.
func (s *Server) FailOver(ctx context.Context, backup Backup) error {
	if err := s.writeFile(filepath.Join(filepath.Base(backup.dir), "standby.signal"), ""); err != nil {
		return err
	}
	if err := s.Restore(ctx, backup); err != nil {
		return err
	}
	return s.Exec(ctx, "select pg_promote()")
}

// SetReadOnly makes every new transaction read-only, on open connections too, or writable again.
func (s *Server) SetReadOnly(ctx context.Context, readOnly bool) error {
	change := "reset default_transaction_read_only"
	if readOnly {
		change = "set default_transaction_read_only = on"
	}
	return errors.Join(s.Exec(ctx, "alter system "+change), s.Exec(ctx, "select pg_reload_conf()"))
}

// CanBackUp is false for a fetched server, which comes without pg_basebackup and pg_dump.
func (s *Server) CanBackUp() bool { return host.Exists(filepath.Join(s.bin, "pg_basebackup")) }
