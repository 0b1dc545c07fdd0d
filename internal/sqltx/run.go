package sqltx

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/fault"
)

// Run is one handler's use of the session, for one event.
type Run struct {
	session *Session
	owner   int

	// Consumer and EventID name the event, for the ids of its outbox messages.
	Consumer, EventID string
	outputs           int
	// Replayed says that another consumer has sent the event's messages.
	Replayed bool

	mu       sync.Mutex // against a goroutine that a handler left behind
	finished bool
	admitted bool  // it has had a statement, and so set session.before
	executed bool  // a statement of this run has reached the server
	refused  error // a statement that could not be queued
	lastErr  error
	open     func() // closes a result that the handler is reading
}

// Start begins a handler's run. Errors of its queued statements will name owner.
func (s *Session) Start(owner int) *Run {
	r := &Run{session: s, owner: owner}
	s.conn.PgConn().CustomData()[runKey] = r
	return r
}

// ErrStale is a statement that no longer fits its table.
var ErrStale = fault.Mark(fault.Trouble, errors.New("a table has changed since a statement was prepared"))

var (
	errBusy     = errors.New("a statement can't be queued while the rows of a query are open: read them first")
	errEndsTx   = errors.New("a handler can't commit or roll back: Holdfast ends the transaction, together with the inbox record")
	errFinished = errors.New("the transaction was used after its handler had returned")

	endsTx     = regexp.MustCompile(`(?is)(^|;)(\s|--[^\n]*|/\*.*?\*/)*(commit|rollback|abort|prepare\s+transaction\s+'[^']*')(\s+(work|transaction))?(\s+and\s+(no\s+)?chain)?\s*(;|$)|^\s*end\b`)
	quoted     = regexp.MustCompile(`(?s)'[^']*'|\$\w*\$.*\$\w*\$`)
	harmlessMu sync.RWMutex
	harmless   = map[string]bool{}
)

// CheckSQL refuses a statement that would end the transaction.
func CheckSQL(sql string) error {
	harmlessMu.RLock()
	known := harmless[sql]
	harmlessMu.RUnlock()
	if known {
		return nil
	}
	if endsTx.MatchString(quoted.ReplaceAllString(sql, "''")) {
		return fault.Mark(fault.Permanent, errEndsTx)
	}
	harmlessMu.Lock()
	defer harmlessMu.Unlock()
	if len(harmless) < maxStatements {
		harmless[sql] = true
	}
	return nil
}

// admit readies the session for a statement of the handler.
func (r *Run) admit(sql string) error {
	if r.finished {
		return errFinished
	}
	if err := CheckSQL(sql); err != nil {
		r.refused = err
		return err
	}
	if !r.admitted {
		r.session.BeforeHandlerSQL()
		r.session.Unpin()
		r.admitted, r.session.before = true, r.session.pipeline
	}
	return r.session.err
}

// Queue adds a statement to the pipeline. Its arguments are encoded at once.
func (r *Run) Queue(sql string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.admit(sql) != nil || r.refused != nil {
		return
	}
	r.refused = r.queue(sql, args)
}

func (r *Run) queue(sql string, args []any) (err error) {
	s := r.session
	if len(args) > 0 {
		if rewriter, ok := args[0].(pgx.QueryRewriter); ok {
			if sql, args, err = rewriter.RewriteQuery(s.ctx, s.conn, sql, args[1:]); err != nil {
				return err
			}
		}
	}
	if s.conn.PgConn().IsBusy() {
		return errBusy
	}
	description, err := s.describe(sql)
	if err != nil && !r.executed && s.conn.PgConn().TxStatus() == 'E' {
		r.executed = true // the failed preparation has aborted the transaction
	}
	if err != nil {
		return err
	}
	if err := s.args.Build(s.conn.TypeMap(), description, args); err != nil {
		s.wait()
		defer s.answered()
		if now, _ := s.conn.Prepare(s.ctx, "", sql); now != nil && !slices.Equal(now.ParamOIDs, description.ParamOIDs) {
			return ErrStale
		}
		return err
	}
	s.add(r.owner, Statement{SQL: sql, Params: s.args.ParamValues}, s.args.ParamFormats)
	return nil
}

// enter readies the session for a statement that runs now, so that it sees
// everything that was queued. The returned function takes the statement's error.
func (r *Run) enter(sql string) (leave func(error) error, err error) {
	r.mu.Lock()
	if err = r.admit(sql); err == nil {
		r.executed = true
		err = r.session.Flush()
	}
	if err != nil {
		r.mu.Unlock()
		return nil, err
	}
	r.session.wait()
	return r.leave, nil
}

func (r *Run) leave(err error) error {
	defer r.mu.Unlock()
	r.session.answered()
	return r.note(err)
}

// note keeps the error that aborted the transaction, in case the handler swallows it.
func (r *Run) note(err error) error {
	const alreadyAborted = "25P02"
	if code := fault.Code(err); code != "" && code != alreadyAborted || r.lastErr == nil && err != nil && r.session.conn.IsClosed() {
		r.lastErr = err
	}
	return err
}

// NextOutput names the next message that the handler writes to the outbox. A
// rerun gives the same names in the same order.
func (r *Run) NextOutput() (consumer, eventID string, index int) {
	r.outputs++
	return r.Consumer, r.EventID, r.outputs - 1
}

// Finish ends the run, given what the handler returned. It reports the run's
// failure, if any, and whether the transaction is free of that run's writes.
func (r *Run) Finish(returned error) (clean bool, failure error) {
	if r.open != nil {
		r.open()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
	conn := r.session.conn
	delete(conn.PgConn().CustomData(), runKey)
	broken := conn.IsClosed() || conn.PgConn().TxStatus() == 'E'
	switch failure = returned; {
	case r.refused != nil:
		failure = r.refused
	case broken && r.lastErr != nil && returned == nil:
		failure = fmt.Errorf("the handler ignored a failed statement: %w", r.lastErr)
	case broken && r.lastErr != nil && !errors.Is(returned, r.lastErr):
		failure = fmt.Errorf("%w, after: %w", r.lastErr, returned)
		if fault.Code(returned) == "" {
			failure = fmt.Errorf("%w (after %w)", returned, r.lastErr)
		}
	case broken && returned == nil:
		failure = errors.New("the handler ignored a failed statement")
	case r.executed && !broken && conn.PgConn().TxStatus() != 'T':
		failure = fault.Mark(fault.Permanent, errEndsTx)
	}
	if failure != nil && !r.executed && r.admitted {
		r.session.pipeline = r.session.before
	}
	return !r.executed && !broken, failure
}
