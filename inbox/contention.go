package inbox

import (
	"errors"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/fault"
)

// errContended is a handler's wait for a lock, which is taken for a deadlock in the making.
var errContended = fault.Mark(fault.Deadlock, errors.New("a handler had to wait for another transaction"))

// contention makes a consumer's transactions take turns after a deadlock, for
// longer each time. Large batches that share rows would otherwise deadlock again.
type contention struct {
	mu    sync.Mutex
	until time.Time
	spell time.Duration
	// turn keeps all but one of this instance's lanes from waiting in the database,
	// where an open transaction stops the shared rows' old versions from being pruned.
	turn sync.Mutex
}

// serialise starts a spell of taking turns, and reports whether it is a new one.
func (c *contention) serialise() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Before(c.until) {
		return false
	}
	if now.Sub(c.until) > c.spell {
		c.spell = 0
	}
	c.spell = min(max(4*c.spell, 5*time.Second), 10*time.Minute)
	c.until = now.Add(c.spell)
	return true
}

func (c *contention) serial() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Before(c.until)
}
