package sqltx

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// rows tells its run when it waits for the database, and how it ended.
type rows struct {
	pgx.Rows
	run *Run
}

func (r rows) Next() bool {
	r.run.session.wait()
	defer r.run.session.answered()
	more := r.Rows.Next()
	if !more {
		_ = r.run.note(r.Err())
	}
	return more
}

func (r rows) Close() {
	r.run.session.wait()
	defer r.run.session.answered()
	r.Rows.Close()
	_ = r.run.note(r.Err())
}

// row reads the first of some rows.
type row struct{ rows pgx.Rows }

func (r row) Scan(dest ...any) error {
	_, err := pgx.CollectOneRow(r.rows, func(first pgx.CollectableRow) (struct{}, error) {
		return struct{}{}, first.Scan(dest...)
	})
	return err
}

// failedRows are the rows of a query that was never sent.
type failedRows struct{ err error }

func (failedRows) Close()                                       {}
func (f failedRows) Err() error                                 { return f.err }
func (failedRows) CommandTag() pgconn.CommandTag                { return pgconn.CommandTag{} }
func (failedRows) FieldDescriptions() []pgconn.FieldDescription { return nil }
func (failedRows) Next() bool                                   { return false }
func (f failedRows) Scan(...any) error                          { return f.err }
func (f failedRows) Values() ([]any, error)                     { return nil, f.err }
func (failedRows) RawValues() [][]byte                          { return nil }
func (failedRows) Conn() *pgx.Conn                              { return nil }
func (failedRows) TypeMap() *pgtype.Map                         { return nil }

// batchResults are the results of a handler's own batch, or the error that kept it from being sent.
type batchResults struct {
	inner pgx.BatchResults
	run   *Run
	err   error
}

func (b batchResults) Exec() (pgconn.CommandTag, error) {
	if b.err != nil {
		return pgconn.CommandTag{}, b.err
	}
	b.run.session.wait()
	defer b.run.session.answered()
	tag, err := b.inner.Exec()
	return tag, b.run.note(err)
}

func (b batchResults) Query() (pgx.Rows, error) {
	if b.err != nil {
		return failedRows{b.err}, b.err
	}
	b.run.session.wait()
	defer b.run.session.answered()
	inner, err := b.inner.Query()
	return rows{inner, b.run}, b.run.note(err)
}

func (b batchResults) QueryRow() pgx.Row {
	result, _ := b.Query()
	return row{result}
}

func (b batchResults) Close() error {
	if b.err != nil {
		return b.err
	}
	b.run.session.wait()
	defer b.run.session.answered()
	return b.run.note(b.inner.Close())
}

func (batchResults) Tx() pgx.Tx { return nil }
