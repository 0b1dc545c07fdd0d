package pgproxy

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
)

// Message is one message of PostgreSQL's protocol.
type Message struct {
	FromClient bool
	Type       byte
	Body       []byte
	// AfterCopy says that the server has answered a COPY in the transaction that it answers now.
	AfterCopy bool
}

// tag is the server's summary of a statement that succeeded, such as "UPDATE 3", or else empty.
func (m Message) tag() pgconn.CommandTag {
	if m.FromClient || m.Type != 'C' {
		return pgconn.CommandTag{}
	}
	return pgconn.NewCommandTag(strings.TrimSuffix(string(m.Body), "\x00"))
}

// Committed matches the server's answer to the COMMIT of new events, which reach the inbox by COPY.
// It passes over the commits that only keep the books.
func Committed(m Message) bool { return m.AfterCopy && m.tag().String() == "COMMIT" }

// Wrote matches the server's answer to a statement that changed rows, and so took their locks.
func Wrote(m Message) bool { return !m.tag().Select() && m.tag().RowsAffected() > 0 }

// EndOfCopy matches the client's last message of a COPY. Until it comes, the server is mid-COPY.
func EndOfCopy(m Message) bool {
	return m.FromClient && m.Type == 'c'
}

// Trap holds back one message, and all behind it on its connection, until Release or Cut.
type Trap struct {
	match  func(Message) bool
	spent  atomic.Bool
	sprung chan struct{}

	decide  sync.Once
	decided chan struct{}
	pass    bool
}

// Trap sets a trap for the next message that matches, in place of any earlier trap. Several
// connections may call match at once, and each waits for its answer.
func (p *Proxy) Trap(match func(Message) bool) *Trap {
	t := &Trap{match: match, sprung: make(chan struct{}), decided: make(chan struct{})}
	p.trap.Store(t)
	return t
}

// Wait returns once the trap holds a message.
func (t *Trap) Wait(ctx context.Context) error {
	select {
	case <-t.sprung:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("no message sprang the trap: %w", context.Cause(ctx))
	}
}

// Release lets the message go on, or disarms the trap. After Cut it does nothing.
func (t *Trap) Release() { t.end(true) }

// Cut drops the message and closes its connection.
func (t *Trap) Cut() { t.end(false) }

func (t *Trap) end(pass bool) {
	t.decide.Do(func() {
		t.pass = pass
		t.spent.Store(true)
		close(t.decided)
	})
}

func (t *Trap) catches(m Message) bool {
	return !t.spent.Load() && t.match(m) && t.spent.CompareAndSwap(false, true)
}

// hold waits for the decision, and reports whether the message may pass.
func (t *Trap) hold() bool {
	close(t.sprung)
	<-t.decided
	return t.pass
}
