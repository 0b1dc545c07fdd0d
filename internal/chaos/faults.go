package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/holdfast/holdfast/internal/testenv/pgproxy"
	"github.com/holdfast/holdfast/internal/testenv/postgres"
)

// errMissed says that a fault found nothing to hit, and doesn't count.
var errMissed = errors.New("the fault missed")

// fault is one kind of trouble. inject returns once that is over, without waiting for recovery.
type fault struct {
	name   string
	weight int // slow kinds are rarer
	inject func(context.Context) error
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// upTo returns a random duration between a tenth of limit and limit.
func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return limit/10 + time.Duration(random.Int64N(int64(limit-limit/10)))
}

// faults are those of one process and its connections.
func (i *instance) faults(random *rand.Rand) []fault {
	at := func(match func(pgproxy.Message) bool, act func(context.Context, *pgproxy.Trap) error) func(context.Context) error {
		return func(ctx context.Context) error {
			return i.at(ctx, match, func(trap *pgproxy.Trap) error { return act(ctx, trap) })
		}
	}
	kill := func(_ context.Context, trap *pgproxy.Trap) error {
		defer trap.Cut()
		return i.kill()
	}
	freeze := func(limit time.Duration) func(context.Context, *pgproxy.Trap) error {
		return func(ctx context.Context, _ *pgproxy.Trap) error { return i.freeze(ctx, upTo(random, limit)) }
	}
	// Past this, the others take a frozen instance's locks away.
	const overdue = handlerTimeout + 6*time.Second

	return []fault{
		{"SIGKILL at any time", 4, func(context.Context) error { return i.kill() }},
		{"SIGKILL before COMMIT", 6, at(pgproxy.Wrote, kill)},
		{"SIGKILL between COMMIT and offset commit", 10, at(pgproxy.Committed, kill)},
		{"SIGTERM and restart", 8, at(pgproxy.Wrote, func(ctx context.Context, trap *pgproxy.Trap) error {
			trap.Release()
			return i.restart(ctx)
		})},
		{"SIGSTOP holding locks", 5, at(pgproxy.Wrote, freeze(sessionTimeout))},
		{"SIGSTOP mid-COPY", 5, at(pgproxy.EndOfCopy, freeze(sessionTimeout))},
		{"SIGSTOP until evicted", 1, at(pgproxy.Wrote, func(ctx context.Context, _ *pgproxy.Trap) error {
			return i.freeze(ctx, overdue)
		})},
		{"answer to COMMIT lost", 24, at(pgproxy.Committed, func(_ context.Context, trap *pgproxy.Trap) error {
			trap.Cut()
			return nil
		})},
		{"connections cut", 16, at(pgproxy.Wrote, func(context.Context, *pgproxy.Trap) error {
			i.proxy.Cut()
			return nil
		})},
		{"connections silent, then cut", 5, at(pgproxy.Wrote, func(ctx context.Context, _ *pgproxy.Trap) error {
			i.proxy.Silence()
			sleep(ctx, upTo(random, time.Second))
			i.proxy.Cut()
			return nil
		})},
		{"connections silent for good", 1, at(pgproxy.Wrote, func(ctx context.Context, trap *pgproxy.Trap) error {
			i.proxy.Silence()
			trap.Release()
			sleep(ctx, overdue) // or the next fault would cut them
			return nil
		})},
	}
}

// faults are those that hit every instance at once.
func (s *stage) faults(random *rand.Rand) []fault {
	briefly := func(ctx context.Context) { sleep(ctx, upTo(random, time.Second)) }
	rename := func(there, back string) func(context.Context) error {
		return func(ctx context.Context) error {
			if err := s.exec(ctx, there); err != nil {
				return err
			}
			briefly(ctx)
			return s.exec(ctx, back)
		}
	}
	goBack := func(to func(context.Context, postgres.Backup) error) func(context.Context) error {
		return func(ctx context.Context) error {
			backup, err := s.Server.Backup(ctx)
			if err != nil {
				return err
			}
			sleep(ctx, upTo(random, 3*time.Second))
			return to(ctx, backup)
		}
	}

	return []fault{
		{"PostgreSQL crashes", 6, func(ctx context.Context) error {
			s.Server.Crash()
			return s.Server.Start(ctx)
		}},
		{"PostgreSQL read-only", 5, func(ctx context.Context) error {
			err := s.Server.SetReadOnly(ctx, true)
			briefly(ctx)
			return errors.Join(err, s.Server.SetReadOnly(ctx, false))
		}},
		{"backup restored", 3, goBack(s.Server.Restore)},
		{"lagging replica promoted", 3, goBack(s.Server.FailOver)},
		{"table missing", 3, rename(`alter table stock rename to gone`, `alter table gone rename to stock`)},
		{"column missing", 3, rename(`alter table stock rename quantity to gone`, `alter table stock rename gone to quantity`)},
		{"table locked (back-pressure)", 3, func(ctx context.Context) error {
			return s.exec(ctx, `do $$ begin lock table stock; perform pg_sleep(2.5); end $$`)
		}},
		{"long release", 2, s.longRelease},
		{"broker killed", 1, s.Broker.Restart},
	}
}
