package sqltx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Tx is the pgx.Tx that a handler sees. It sends the pipeline before each
// statement, and notices errors that the handler drops.
type Tx struct {
	*Run
	nested pgx.Tx // set for a savepoint that the handler began
}

// Tx returns the run's view of the transaction.
func (r *Run) Tx() Tx { return Tx{Run: r} }

// adopt gets a pgx.Tx for the transaction that the pipeline began. Only savepoints
// and large objects need one.
func (t Tx) adopt(ctx context.Context) (tx pgx.Tx, err error) {
	s := t.session
	if s.adopted == nil {
		s.adopted, err = s.conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: "select"})
	}
	return s.adopted, err
}

// Begin starts a savepoint.
func (t Tx) Begin(ctx context.Context) (pgx.Tx, error) {
	leave, err := t.enter("")
	if err != nil {
		return nil, err
	}
	t.session.savepoints++
	nested, err := t.adopt(ctx)
	if err == nil {
		nested, err = nested.Begin(ctx)
	}
	if err := leave(err); err != nil {
		return nil, err
	}
	return Tx{t.Run, nested}, nil
}

// Commit releases a savepoint. On the handler's own transaction it refuses.
func (t Tx) Commit(ctx context.Context) error { return t.end(ctx, pgx.Tx.Commit) }

// Rollback undoes a savepoint. On the handler's own transaction it refuses.
func (t Tx) Rollback(ctx context.Context) error { return t.end(ctx, pgx.Tx.Rollback) }

func (t Tx) end(ctx context.Context, how func(pgx.Tx, context.Context) error) error {
	if t.nested == nil {
		return errEndsTx
	}
	leave, err := t.enter("")
	if err != nil {
		return err
	}
	return leave(how(t.nested, ctx))
}

// Exec implements pgx.Tx.
func (t Tx) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	leave, err := t.enter(sql)
	if err != nil {
		return tag, err
	}
	defer func() { err = leave(err) }() // also when an argument's encoder panics
	return t.session.conn.Exec(ctx, sql, args...)
}

// Query implements pgx.Tx.
func (t Tx) Query(ctx context.Context, sql string, args ...any) (_ pgx.Rows, err error) {
	leave, err := t.enter(sql)
	if err != nil {
		return failedRows{err: err}, err
	}
	defer func() { err = leave(err) }()
	inner, err := t.session.conn.Query(ctx, sql, args...)
	watched := rows{inner, t.Run}
	t.open = watched.Close
	return watched, err
}

// QueryRow implements pgx.Tx.
func (t Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	result, _ := t.Query(ctx, sql, args...)
	return row{result}
}

// SendBatch implements pgx.Tx.
func (t Tx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	for _, query := range batch.QueuedQueries {
		if err := CheckSQL(query.SQL); err != nil {
			return batchResults{run: t.Run, err: err}
		}
	}
	leave, err := t.enter("")
	if err != nil {
		return batchResults{run: t.Run, err: err}
	}
	defer leave(nil) //nolint:errcheck // the errors come with the results
	results := batchResults{inner: t.session.conn.SendBatch(ctx, batch), run: t.Run}
	t.open = func() { _ = results.Close() }
	return results
}

// CopyFrom implements pgx.Tx.
func (t Tx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (_ int64, err error) {
	leave, err := t.enter("")
	if err != nil {
		return 0, err
	}
	defer func() { err = leave(err) }()
	return t.session.conn.CopyFrom(ctx, table, columns, source)
}

// Prepare implements pgx.Tx.
func (t Tx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	leave, err := t.enter(sql)
	if err != nil {
		return nil, err
	}
	description, err := t.session.conn.Prepare(ctx, name, sql)
	return description, leave(err)
}

// LargeObjects implements pgx.Tx. If the transaction has already failed, using
// the result panics, which ends the handler.
func (t Tx) LargeObjects() (objects pgx.LargeObjects) {
	leave, err := t.enter("")
	if err != nil {
		return objects
	}
	tx, err := t.adopt(t.session.ctx)
	if leave(err) != nil {
		return objects
	}
	return tx.LargeObjects()
}

// Conn implements pgx.Tx. What was queued so far is sent first.
func (t Tx) Conn() *pgx.Conn {
	if leave, err := t.enter(""); err == nil {
		_ = leave(nil)
	}
	return t.session.conn
}
