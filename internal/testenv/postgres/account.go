package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

// unprivilegedAccount returns whom to run as, since PostgreSQL and PgBouncer refuse to be root.
// It returns nil if the current user will do.
func unprivilegedAccount() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("find an unprivileged user for PostgreSQL: %w", err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// Command prepares one of PostgreSQL's programs, such as pg_dump or pg_basebackup. It runs in Dir,
// as the owner of the server's files, and connects directly as the superuser. A fetched server
// comes with initdb, pg_ctl and postgres only.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	return s.command(filepath.Join(s.bin, program), args...)
}

func (s *Server) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = s.Dir()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PG") })
	cmd.Env = append(cmd.Env, "HOME="+s.Dir(), "LC_ALL=C",
		"PGHOST="+host.Loopback, "PGPORT="+strconv.Itoa(s.port), "PGUSER="+superuser, "PGPASSWORD="+s.password)
	return cmd
}

// writeFile makes a private file in Dir that the server's programs can read.
func (s *Server) writeFile(name, content string) error {
	path := filepath.Join(s.Dir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return err
	}
	return s.own(path)
}

func (s *Server) own(path string) error {
	if s.account == nil {
		return nil
	}
	return os.Chown(path, int(s.account.Uid), int(s.account.Gid))
}
