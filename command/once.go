package command

import (
	"context"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// call is what identifies one use of a command.
type call struct {
	key, name string
	request   [16]byte
}

// reply is an answer or a refusal, as it is stored.
type reply struct {
	refused bool
	json    []byte
}

const (
	// The lock lines up a key's copies, without the dead row that claiming the key by
	// an early insert would leave. The primary key still has the last word.
	lockSQL = `
		select set_config('idle_in_transaction_session_timeout', $3, true),
		       pg_advisory_xact_lock(hashtextextended($2, hashtext($1)))`
	// A statement of its own, so that it sees what the lock's last holder committed.
	recallSQL   = `select request, refused, answer from holdfast.command where scope = $1 and key = $2`
	rememberSQL = `insert into holdfast.command (scope, key, name, request, refused, answer) values ($1, $2, $3, $4, $5, $6)`
)

// once returns the key's reply, and runs do if there is none yet. It adds two round
// trips to those of do, as BEGIN and COMMIT alone would, and a third for a refusal.
func (s *Store) once(ctx context.Context, c call, do func(context.Context, pgx.Tx) (reply, error)) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return reply{}, err
	}
	defer conn.Release()
	defer rollBack(ctx, conn.Conn())

	tx, stored, err := s.begin(ctx, conn.Conn(), c)
	if err != nil || stored.json != nil {
		return stored, err
	}
	fresh, err := do(ctx, borrowed{tx})
	if err != nil {
		return reply{}, err
	}
	return fresh, s.commit(ctx, tx, c, fresh)
}

// begin starts the transaction, takes the key's lock and reads its reply, if it has one.
func (s *Store) begin(ctx context.Context, conn *pgx.Conn, c call) (pgx.Tx, reply, error) {
	var stored reply
	var request [16]byte
	var batch pgx.Batch
	batch.BeginTx(pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	batch.Queue(lockSQL, s.config.Scope, c.key, strconv.FormatInt(s.config.Timeout.Milliseconds(), 10))
	batch.Queue(recallSQL, s.config.Scope, c.key).QueryRow(func(row pgx.Row) error {
		if err := row.Scan(&request, &stored.refused, &stored.json); !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		return nil
	})
	batch.Queue(`savepoint holdfast_command`)
	results := conn.SendBatch(ctx, &batch)
	if err := results.Close(); err != nil {
		return nil, reply{}, err
	}
	if stored.json != nil && request != c.request {
		return nil, reply{}, ErrKeyReused
	}
	return results.Tx(), stored, nil
}

func (s *Store) commit(ctx context.Context, tx pgx.Tx, c call, r reply) error {
	if r.refused {
		// Apart from the batch, which can't be prepared after the function's SQL has failed.
		if _, err := tx.Exec(ctx, `rollback to savepoint holdfast_command`); err != nil {
			return err
		}
	}
	// If the function swallowed an SQL error, the insert fails, and COMMIT isn't reached.
	var batch pgx.Batch
	batch.Queue(rememberSQL, s.config.Scope, c.key, c.name, c.request, r.refused, string(r.json))
	batch.Queue(`commit`)
	return tx.SendBatch(ctx, &batch).Close()
}

// rollBack ends an open transaction. If it fails, the pool closes the connection.
func rollBack(ctx context.Context, conn *pgx.Conn) {
	const idle = 'I'
	if conn.PgConn().TxStatus() != idle {
		_, _ = conn.Exec(ctx, `rollback`)
	}
}

// borrowed is a transaction that its user can't end.
type borrowed struct{ pgx.Tx }

func (borrowed) Commit(context.Context) error   { return errNotYours }
func (borrowed) Rollback(context.Context) error { return errNotYours }
