package testenv

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const asProgram = "TESTENV_AS_PROGRAM"

// Main is a recipe's TestMain. It lets the test binary stand in for the recipe's
// program, which saves linking a second one.
func Main(m *testing.M, main func()) {
	if os.Getenv(asProgram) == "" {
		m.Run()
		return
	}
	go func() {
		// The input ends with the tests, even if they are killed.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	main()
}

// Env is a program's environment variables.
type Env map[string]string

// command inherits no settings, so that a developer's own DATABASE_URL never reaches it.
func (w *World) command(path string, env Env, args []string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), path, args...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0", asProgram + "=1"}
	for _, settings := range []Env{w.Env, env} {
		for name, value := range settings {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// Holdfast runs the operator's tool, requires exit code 0, and returns its output.
func (w *World) Holdfast(args ...string) string {
	w.t.Helper()
	output, err := w.command(need(w.t, "TEST_HOLDFAST"), nil, args).CombinedOutput()
	require.NoError(w.t, err, "holdfast %q: %s", args, output)
	return string(output)
}

// Program is a process that runs the recipe's main.
type Program struct {
	t    *testing.T
	cmd  *exec.Cmd
	logs string
	done chan struct{}
}

// Start runs the recipe with w.Env and then env. It is killed when the test ends.
func (w *World) Start(env Env, args ...string) *Program {
	w.t.Helper()
	self, err := os.Executable()
	require.NoError(w.t, err)
	logs, err := os.Create(filepath.Join(w.t.TempDir(), "logs"))
	require.NoError(w.t, err)
	defer logs.Close()

	p := &Program{t: w.t, cmd: w.command(self, env, args), logs: logs.Name(), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = logs, logs
	_, err = p.cmd.StdinPipe()
	require.NoError(w.t, err)
	require.NoError(w.t, p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // Program.Wait reports the exit code
	}()
	w.t.Cleanup(func() {
		<-p.done
		assert.NotContains(w.t, p.Logs(), "DATA RACE")
		if w.t.Failed() {
			w.t.Logf("the program wrote:\n%s", p.Logs())
		}
	})
	return p
}

// Logs returns what the program has written so far.
func (p *Program) Logs() string {
	logs, err := os.ReadFile(p.logs)
	assert.NoError(p.t, err)
	return string(logs)
}

// Wait returns the program's exit code.
func (p *Program) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatal("the program is still running")
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and requires exit code 0.
func (p *Program) Stop() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	require.Zero(p.t, p.Wait(), "the exit code")
}

// FixHTTPAddr gives the next program an address that ExpectHTTP can ask.
func (w *World) FixHTTPAddr() {
	w.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	defer listener.Close()
	w.Env["HTTP_ADDR"] = listener.Addr().String()
}

// ExpectHTTP waits until a GET is answered with this status, and a body that matches pattern.
func (w *World) ExpectHTTP(path string, status int, pattern string) {
	w.t.Helper()
	w.Eventually(func(c *assert.CollectT) {
		response, err := http.Get("http://" + w.Env["HTTP_ADDR"] + path)
		require.NoError(c, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(c, err)
		assert.Equal(c, status, response.StatusCode, path)
		assert.Regexp(c, pattern, string(body), path)
	})
}
