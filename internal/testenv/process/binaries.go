package process

import (
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

const commands = "github.com/holdfast/holdfast/cmd"

// Env is a child's environment variables.
type Env map[string]string

// Binaries is a temporary directory of built programs.
type Binaries struct {
	dir *host.Dir
}

// Build compiles programs, each given by its name under cmd/ or by a package path. They get the
// race detector if the calling program has it.
func Build(ctx context.Context, programs ...string) (*Binaries, error) {
	dir, err := host.TempDir("bin")
	if err != nil {
		return nil, err
	}
	args := []string{"build", "-buildvcs=false", "-o", dir.Path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	for _, program := range programs {
		if !strings.Contains(program, "/") {
			program = path.Join(commands, program)
		}
		args = append(args, program)
	}
	if err := Run(ctx, exec.Command("go", args...)); err != nil {
		dir.Remove()
		return nil, err
	}
	return &Binaries{dir: dir}, nil
}

// Command prepares a built program. It inherits no settings, so that a developer's own
// DATABASE_URL or KAFKA_BROKERS never reaches it.
func (b *Binaries) Command(name string, env Env, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(b.dir.Path, name), args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	for variable, value := range env {
		cmd.Env = append(cmd.Env, variable+"="+value)
	}
	return cmd
}

// Start runs a built program.
func (b *Binaries) Start(name string, env Env, args ...string) (*Process, error) {
	return Start(b.Command(name, env, args...), syscall.SIGKILL)
}

// Close removes the programs.
func (b *Binaries) Close() { b.dir.Remove() }
