package outboxdb

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/ident"
)

const (
	// A batch ends at either bound, but has at least one message.
	batchCount = 5000
	batchBytes = 4 << 20

	// lease is how long a dead or frozen relay keeps the others from a topic.
	lease = 5 * time.Second

	queryTimeout = 15 * time.Second
)

// Queue is one relay's access to the outbox. Each method is one round trip, so no
// connection, lock or transaction is held while Kafka is awaited.
type Queue struct {
	pool  *pgxpool.Pool
	relay [16]byte
}

// NewQueue returns the queue of a new relay.
func NewQueue(pool *pgxpool.Pool) *Queue { return &Queue{pool, ident.Random()} }

// The outbox swings between empty and huge, so a plan that suits its statistics
// would often scan it.
const pinPlans = `
	select set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	       set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`

// run runs one statement as a transaction. row, which may be nil, reads each row.
func (q *Queue) run(ctx context.Context, row func(pgx.Rows) error, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var batch pgx.Batch
	batch.Queue(pinPlans)
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		for row != nil && rows.Next() {
			if err := row(rows); err != nil {
				return err
			}
		}
		rows.Close()
		return rows.Err()
	})
	return q.pool.SendBatch(ctx, &batch).Close()
}

// Topics returns the topics that have messages to send. It costs two index lookups a topic.
func (q *Queue) Topics(ctx context.Context) (topics []string, err error) {
	err = q.run(ctx, func(row pgx.Rows) error {
		topics = append(topics, "")
		return row.Scan(&topics[len(topics)-1])
	}, `
		with recursive t(topic) as (
			select min(topic) from holdfast.outbox
			union all
			select (select min(topic) from holdfast.outbox o where o.topic > t.topic) from t where t.topic is not null)
		select t.topic from t, lateral (
			select from holdfast.outbox o where o.topic = t.topic and state = 'ready' limit 1) ready`)
	return topics, err
}

// Claim takes or renews a topic's lease, if it has messages to send and no other relay.
func (q *Queue) Claim(ctx context.Context, topic string) (claimed bool, err error) {
	err = q.run(ctx, func(pgx.Rows) error { claimed = true; return nil }, `
		insert into holdfast.outbox_lease as l
		select $1, $2, now() + $3::int * interval '1 millisecond'
		where exists (select from holdfast.outbox where topic = $1 and state = 'ready')
		on conflict (topic) do update set relay = excluded.relay, until = excluded.until
		-- A lease from the future was taken before the clock was set back.
		where l.relay = excluded.relay or l.until not between now() and excluded.until + interval '1 second'
		returning true`, topic, q.relay, int(lease.Milliseconds()))
	return claimed, err
}

// Release gives up a topic's lease.
func (q *Queue) Release(ctx context.Context, topic string) error {
	return q.run(ctx, nil, `update holdfast.outbox_lease set until = '-infinity' where topic = $1 and relay = $2`, topic, q.relay)
}

// Message is a stored message.
type Message struct {
	Position   int64
	Key, Value []byte
	// Headers has names and values in turn.
	Headers [][]byte
	Size    int
}

// Batch is the front of a topic's queue.
type Batch struct {
	// Messages has each key's oldest unacknowledged messages, in order.
	Messages []Message
	// Stopped are the positions of those that are behind a refused one.
	Stopped []int64
	// Full says that more may be waiting.
	Full bool
}

// Load reads the front of a topic's queue. There is no cursor, because positions
// commit out of order.
func (q *Queue) Load(ctx context.Context, topic string) (b Batch, err error) {
	var m Message
	var stopped bool
	var count, bytes int
	columns := []any{&m.Position, &m.Key, &m.Value, (*pgtype.FlatArray[[]byte])(&m.Headers), &m.Size, &stopped}
	err = q.run(ctx, func(row pgx.Rows) error {
		if err := row.Scan(columns...); err != nil {
			return err
		}
		if stopped {
			b.Stopped = append(b.Stopped, m.Position)
		} else {
			b.Messages = append(b.Messages, m)
		}
		count, bytes = count+1, bytes+m.Size
		return nil
	}, `
		select position, key, value, headers, size,
		       case when exists (select from holdfast.outbox where topic = $1 and state = 'refused')
		            then (`+refusedBefore+` limit 1) is not null else false end
		from (select *, sum(size) over (order by position rows unbounded preceding) - size as before
		      from holdfast.outbox where topic = $1 and state = 'ready' order by position limit $2) m
		where before < $3 order by position`, topic, batchCount, batchBytes)
	b.Full = count == batchCount || bytes >= batchBytes
	return b, err
}

const refusedBefore = `select true from holdfast.outbox r where r.line = m.line and r.state = 'refused' and r.position < m.position`

// atPositions picks a topic's ready messages, each by its own lookup. With the
// statistics of an empty table, "position = any($2)" would filter the whole backlog.
// The reason is checked again if another relay has refused the message meanwhile.
const atPositions = `
	where reason is null and ctid = any(array(
		select (select ctid from holdfast.outbox where topic = $1 and state = 'ready' and position = p)
		from unnest($2::bigint[]) p))`

// Hold moves stopped messages out of the queue's way. Locking the refused message
// makes an operator's release either see them or come first.
func (q *Queue) Hold(ctx context.Context, topic string, positions []int64) error {
	if len(positions) == 0 {
		return nil
	}
	return q.run(ctx, nil, `update holdfast.outbox m set state = 'held'`+atPositions+` and (`+refusedBefore+` limit 1 for share)`,
		topic, positions)
}

// Delete removes messages that Kafka has acknowledged. One that another relay has
// meanwhile marked as refused stays: held messages would be stranded without it.
func (q *Queue) Delete(ctx context.Context, topic string, positions []int64) error {
	if len(positions) == 0 {
		return nil
	}
	return q.run(ctx, nil, `delete from holdfast.outbox`+atPositions, topic, positions)
}

// Refuse keeps a message for an operator, and so stops its key.
func (q *Queue) Refuse(ctx context.Context, topic string, position int64, reason string) error {
	return q.run(ctx, nil, `
		update holdfast.outbox set state = 'refused', reason = $3, refused_at = now()
		where topic = $1 and state = 'ready' and position = $2`, topic, position, reason)
}

// Prune removes some rows that served only as locks, and reports whether more may be left.
func (q *Queue) Prune(ctx context.Context) (more bool, err error) {
	err = q.run(ctx, func(row pgx.Rows) error { return row.Scan(&more) }, `
		with gone as (
			delete from holdfast.outbox_line where id = any(array(
				select id from holdfast.outbox_line where not numbered limit $1 for update skip locked))
			returning 1)
		select count(*) = $1 from gone`, batchCount)
	return more, err
}
