package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/internal/testenv/pgproxy"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

// instance is one place in the deployment, which processes fill one after another. It has its own
// proxy, so a fault can aim at a moment in its work. Only one goroutine uses it at a time.
type instance struct {
	name    string
	command func() *exec.Cmd
	proxy   *pgproxy.Proxy
	log     *os.File
	checker *checker
	process *process.Process
}

// addInstance starts a program that faults will be aimed at.
func (s *stage) addInstance(name, program string, env process.Env) error {
	proxy, err := pgproxy.New(s.DB.URL)
	if err != nil {
		return err
	}
	s.OnClose(proxy.Close)
	log, err := os.Create(filepath.Join(s.logs, name+".log"))
	if err != nil {
		return err
	}
	s.OnClose(func() { log.Close() })

	env = maps.Clone(env)
	env["DATABASE_URL"], env["KAFKA_BROKERS"], env["HTTP_ADDR"] = proxy.URL, s.Broker.Addr, cmp.Or(env["HTTP_ADDR"], "127.0.0.1:0")
	i := &instance{name: name, proxy: proxy, log: log, checker: s.checker,
		command: func() *exec.Cmd { return s.binaries.Command(program, env) }}
	if err := i.start(); err != nil {
		return err
	}
	s.OnClose(func() { i.process.Kill() })
	s.instances = append(s.instances, i)
	return nil
}

func (i *instance) start() error {
	cmd := i.command()
	cmd.Stdout, cmd.Stderr = i.log, i.log
	started, err := process.Start(cmd, syscall.SIGKILL)
	if err == nil {
		i.process = started
	}
	return err
}

func (i *instance) misbehaved(err error) {
	i.checker.report(misbehaved, fmt.Sprintf("%s (pid %d)", i.name, i.process.PID()), "%v", err)
}

// revive replaces a process that has ended by itself, which no fault may cause.
func (i *instance) revive() error {
	if i.process.Running() {
		return nil
	}
	i.misbehaved(fmt.Errorf("ended by itself; see %s", i.log.Name()))
	return i.start()
}

// kill sends SIGKILL, and starts a successor.
func (i *instance) kill() error {
	if !i.process.Running() {
		return i.revive()
	}
	i.process.Kill()
	return i.start()
}

// restart sends SIGTERM, which must end the process cleanly and in time, and starts a successor.
func (i *instance) restart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := i.process.Stop(ctx); err != nil {
		i.misbehaved(err)
		i.process.Kill()
	}
	return i.start()
}

// freeze stops the process for a while.
func (i *instance) freeze(ctx context.Context, length time.Duration) error {
	if err := i.process.Freeze(); err != nil {
		return err
	}
	sleep(ctx, length)
	return i.process.Signal(syscall.SIGCONT)
}

// at calls act while a matching message is held back. It returns errMissed if none comes soon, as
// when the instance has no partition or the database is down.
func (i *instance) at(ctx context.Context, match func(pgproxy.Message) bool, act func(*pgproxy.Trap) error) error {
	trap := i.proxy.Trap(match)
	defer trap.Release()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if trap.Wait(ctx) != nil {
		return errMissed
	}
	return act(trap)
}
