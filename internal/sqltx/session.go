// Package sqltx runs one batch's transaction. The engine and the handlers share
// its pipeline, and every statement remembers which event it belongs to.
package sqltx

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/wire"
)

// Engine is the owner of statements that belong to no event.
const Engine = -1

// Error is the failure of a pipelined statement.
type Error struct {
	// Owner is the event that queued the statement, or Engine.
	Owner int
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Activity lets another goroutine see whether a session is stuck on the database.
type Activity struct {
	// Waiting is true during a call to the database.
	Waiting atomic.Bool
	// Flushing is true while that call sends the pipeline, which is no single
	// handler's time; ForEvents while the pipeline has statements of events.
	Flushing, ForEvents atomic.Bool
	// Progress grows whenever the database answers.
	Progress atomic.Int64
}

// Session is a connection with a pipeline of statements that are yet to be sent.
// After one of them fails, it sends nothing more.
type Session struct {
	ctx        context.Context
	conn       *pgx.Conn
	statements *Statements
	named      bool // the connection keeps prepared statements
	activity   *Activity
	pipeline   pipeline
	before     pipeline // as it was before the current run's first statement
	err        error
	args       pgx.ExtendedQueryBuilder
	adopted    pgx.Tx
	savepoints int

	// BeforeHandlerSQL runs before each statement of a handler.
	BeforeHandlerSQL func()
	// Impatient makes handlers' statements fail rather than wait long for a lock.
	Impatient bool
}

// pipeline only ever grows at its end, so assigning an earlier copy takes statements back.
type pipeline struct {
	batch  pgconn.Batch
	queued []queued
	bytes  int
	pinned bool
}

type queued struct {
	owner int
	row   func([][]byte)
}

// NewSession wraps a connection for one transaction.
func NewSession(ctx context.Context, conn *pgx.Conn, statements *Statements, activity *Activity) *Session {
	return &Session{ctx: ctx, conn: conn, statements: statements, named: keepsStatements(conn), activity: activity}
}

// Err returns the error that ended the session.
func (s *Session) Err() error { return s.err }

// Closed reports whether the connection is gone.
func (s *Session) Closed() bool { return s.conn.IsClosed() }

// TypeMap returns the connection's codecs.
func (s *Session) TypeMap() *pgtype.Map { return s.conn.TypeMap() }

// Savepoints counts the nested transactions that handlers have begun.
func (s *Session) Savepoints() int { return s.savepoints }

// Statement is SQL with binary parameters.
type Statement struct {
	SQL    string
	Params [][]byte
	// Row gets each row, whose values are valid until it returns.
	Row func([][]byte)
	// Formats are the formats of the result's columns; nil is all binary.
	Formats []int16
}

var binaryFormat = []int16{pgx.BinaryFormatCode}

// Control queues a statement whose plan doesn't matter, such as BEGIN.
func (s *Session) Control(sql string, params ...[]byte) {
	s.add(Engine, Statement{SQL: sql, Params: params}, binaryFormat)
	if sql == "commit" {
		s.pipeline.pinned = false
	}
}

// Exec queues one of the engine's statements.
func (s *Session) Exec(sql string, params ...[]byte) { s.Query(sql, nil, params...) }

// Query queues one of the engine's statements, with a reader for its rows.
func (s *Session) Query(sql string, row func([][]byte), params ...[]byte) {
	s.Send(Engine, Statement{SQL: sql, Params: params, Row: row})
}

// Send queues a statement. One that an event owns may fire triggers, so it runs
// under the connection's own planner settings.
func (s *Session) Send(owner int, statement Statement) {
	s.pin(owner == Engine)
	s.add(owner, statement, binaryFormat)
}

func (s *Session) add(owner int, st Statement, paramFormats []int16) {
	if s.err != nil {
		return
	}
	if st.Formats == nil {
		st.Formats = binaryFormat
	}
	description, err := s.describe(st.SQL)
	switch {
	case err != nil:
		s.err = &Error{owner, err}
		return
	case description.Name == "":
		s.pipeline.batch.ExecParams(st.SQL, st.Params, description.ParamOIDs, paramFormats, st.Formats)
	default:
		s.pipeline.batch.ExecPrepared(description.Name, st.Params, paramFormats, st.Formats)
	}
	s.pipeline.queued = append(s.pipeline.queued, queued{owner, st.Row})
	for _, param := range st.Params {
		s.pipeline.bytes += len(param)
	}
}

// Crowded reports whether the pipeline has grown enough to be worth sending.
func (s *Session) Crowded() bool { return len(s.pipeline.queued) >= 1000 || s.pipeline.bytes >= 1<<20 }

// Flush sends the pipeline and reads its results.
func (s *Session) Flush() error {
	sent := s.pipeline
	if s.err != nil || len(sent.queued) == 0 {
		return s.err
	}
	s.pipeline = pipeline{pinned: sent.pinned}
	s.activity.ForEvents.Store(slices.ContainsFunc(sent.queued, func(q queued) bool { return q.owner != Engine }))
	s.activity.Flushing.Store(true)
	defer s.activity.Flushing.Store(false)
	s.wait()
	defer s.answered()
	results := s.conn.PgConn().ExecBatch(s.ctx, &sent.batch)
	done := 0
	for results.NextResult() {
		result := results.ResultReader()
		for result.NextRow() {
			s.activity.Progress.Add(1)
			if row := sent.queued[done].row; row != nil {
				row(result.Values())
			}
		}
		tag, err := result.Close()
		if err != nil {
			break
		}
		if tag.String() == "ROLLBACK" {
			s.err = &Error{Engine, pgx.ErrTxCommitRollback}
		}
		s.activity.Progress.Add(1)
		done++
	}
	if err := results.Close(); err != nil {
		owner := Engine
		if done < len(sent.queued) {
			owner = sent.queued[done].owner
		}
		s.err = &Error{owner, err}
	}
	return s.err
}

// Copy sends the pipeline, and then count rows to a binary COPY.
func (s *Session) Copy(target string, count int, write func(to *wire.Copy, i int)) {
	if count == 0 || s.Flush() != nil {
		return
	}
	s.wait()
	defer s.answered()
	rows := &copyReader{count: count, write: write, unread: []byte(wire.CopyHeader), activity: s.activity}
	if _, err := s.conn.PgConn().CopyFrom(s.ctx, rows, "copy "+target+" from stdin (format binary)"); err != nil {
		s.err = &Error{Engine, err}
	}
}

// copyReader encodes rows as the connection takes them.
type copyReader struct {
	next, count int
	write       func(*wire.Copy, int)
	data        wire.Copy
	unread      []byte
	activity    *Activity
}

func (r *copyReader) Read(p []byte) (n int, err error) {
	r.activity.Progress.Add(1)
	n = copy(p, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) > 0 {
		return n, nil
	}
	for ; r.next <= r.count && r.data.Len() < len(p)-n; r.next++ {
		if r.next == r.count {
			r.data.Row(-1)
		} else {
			r.write(&r.data, r.next)
		}
	}
	r.unread = r.data.Take()
	more := copy(p[n:], r.unread)
	if r.unread = r.unread[more:]; n+more == 0 {
		return 0, io.EOF
	}
	return n + more, nil
}

// wait and answered enclose each call to the database.
func (s *Session) wait() { s.activity.Waiting.Store(true) }

func (s *Session) answered() {
	s.activity.Waiting.Store(false)
	s.activity.Progress.Add(1)
}

// Owner returns the event whose queued statement caused the error, or Engine.
func Owner(err error) int {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Owner
	}
	return Engine
}
