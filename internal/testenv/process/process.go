// Package process builds Holdfast's binaries, and runs them and the test servers as children whose
// output is kept. Children share the terminal's Ctrl-C, and on Linux they die with their parent.
package process

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

// Process is a running or ended child. Its methods may be called concurrently.
type Process struct {
	cmd    *exec.Cmd
	kill   syscall.Signal
	output output
	done   chan struct{}
}

// Start runs cmd and captures its output, unless cmd sends that elsewhere. The kill signal must
// end it at once: Kill sends it, and so does Linux when this process dies.
func Start(cmd *exec.Cmd, kill syscall.Signal) (*Process, error) {
	p := &Process{cmd: cmd, kill: kill, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	cmd.WaitDelay = 5 * time.Second // a grandchild may keep the output open
	dieWithParent(cmd, kill)

	started := make(chan error)
	go func() {
		// To Linux the parent is the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Wait reports the exit code
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", p.Name(), err)
	}
	return p, nil
}

// Run runs cmd to its end. If it fails, the error holds its output.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := Start(cmd, syscall.SIGKILL)
	if err != nil {
		return err
	}
	defer p.Kill()
	code, err := p.Wait(ctx)
	if err == nil && code != 0 {
		err = fmt.Errorf("%s exited with code %d:\n%s", p.Name(), code, p.Logs())
	}
	return err
}

// Name is the program's file name.
func (p *Process) Name() string { return filepath.Base(p.cmd.Path) }

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Logs returns what the process has written so far, to stdout and stderr.
func (p *Process) Logs() string { return p.output.String() }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal sends a signal and doesn't wait.
func (p *Process) Signal(signal syscall.Signal) error { return p.cmd.Process.Signal(signal) }

// Freeze suspends the process until it gets SIGCONT. On Linux it waits for that: on a
// busy machine, the threads that didn't get the signal run on for a while.
func (p *Process) Freeze() error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return awaitStopped(p.PID())
}

// Wait returns the exit code, which is -1 if a signal ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s is still running: %w", p.Name(), context.Cause(ctx))
	}
}

// Stop sends SIGTERM, and returns an error unless the process then exits with code 0.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop %s: %w", p.Name(), err)
	}
	code, err := p.Wait(ctx)
	if err == nil && code != 0 {
		err = fmt.Errorf("%s exited with code %d after SIGTERM", p.Name(), code)
	}
	return err
}

// Kill ends the process at once, if it still runs, and waits for that.
func (p *Process) Kill() {
	_ = p.Signal(p.kill)
	_ = p.Signal(syscall.SIGCONT) // a frozen process handles no signal but SIGKILL
	<-p.done
}

// Until polls check until it returns nil, and gives up when the process or ctx ends.
func (p *Process) Until(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.done:
			cancel(fmt.Errorf("%s has ended (%s)", p.Name(), p.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := host.Until(ctx, check); err != nil {
		return fmt.Errorf("%w\n%s wrote:\n%s", err, p.Name(), p.Logs())
	}
	return nil
}

// WaitForLog waits until the process has written text.
func (p *Process) WaitForLog(ctx context.Context, text string) error {
	return p.Until(ctx, func(context.Context) error {
		if !strings.Contains(p.Logs(), text) {
			return fmt.Errorf("no %q in the log", text)
		}
		return nil
	})
}

// output is a buffer that can be read while the child writes.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}
