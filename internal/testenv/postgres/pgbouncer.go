package postgres

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

// bouncerConfig hands out connections in turn, which exposes anything that relies on session state.
// auth_user lets roles that a test creates log in too.
const bouncerConfig = `[databases]
* = host=%[1]s port=%[2]d auth_user=%[4]s

[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = pgbouncer.users
pool_mode = transaction
server_round_robin = 1
max_client_conn = 900
server_idle_timeout = 10
server_login_retry = 1
log_connections = 0
log_disconnections = 0
`

type bouncer struct {
	port    int
	process *process.Process
}

func (s *Server) startBouncer(ctx context.Context) error {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // on Debian, only root has this on the PATH
	}
	port, err := host.FreePort()
	if err != nil {
		return err
	}
	if err := errors.Join(
		s.writeFile("pgbouncer.ini", fmt.Sprintf(bouncerConfig, host.Loopback, s.port, port, superuser)),
		s.writeFile("pgbouncer.users", fmt.Sprintf("%q %q\n", superuser, s.password)),
	); err != nil {
		return err
	}
	running, err := process.Start(s.command(program, "pgbouncer.ini"), syscall.SIGKILL)
	if err != nil {
		return fmt.Errorf("HOLDFAST_TEST_PGBOUNCER needs PgBouncer installed: %w", err)
	}
	s.bouncer = &bouncer{port: port, process: running}
	return awaitConnections(ctx, running, s.url(port, "postgres"))
}
