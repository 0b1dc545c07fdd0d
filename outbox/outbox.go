// Package outbox writes Kafka messages in a PostgreSQL transaction. Package relay
// sends them.
//
// A message is sent at least once if its transaction commits, and never if it
// doesn't. The messages of one key and topic first appear in commit order: a
// transaction that has written one makes other writers of that key wait until it ends.
//
// A message that Kafka refuses stays stored, and stops only its own key, until
// "holdfast outbox" retries or discards it.
package outbox

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel/propagation"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/topics"
)

// IDHeader is the Kafka header that carries a message's id, the same in every repeat.
const IDHeader = "message_id"

// Migrate creates or updates the outbox's tables. Any number of processes may call
// it at once, and it runs no DDL when there is nothing to do.
func Migrate(ctx context.Context, pool *pgxpool.Pool) error { return outboxdb.Schema.Apply(ctx, pool) }

// Use declares that the handlers of a [*handlers.Registry] write to the outbox. The
// consumer then creates its tables, and consumer.Main runs a relay.
func Use(registry interface{ Migrations(string, fs.FS) }) {
	registry.Migrations(outboxdb.Schema.Component, outboxdb.Schema.Files)
}

// Message is a Kafka record to send.
type Message struct {
	// ID lets receivers tell a repeat. If it is empty, a handler's message gets one
	// that every rerun repeats, and any other a random one.
	ID    string
	Topic string
	// Key picks the partition. Messages without one have no order.
	Key string
	// Value is nil for a tombstone.
	Value   []byte
	Headers []event.Header
}

// Both statements draw the position only after the line is locked, because they
// select from the statement that locks it.
const (
	insertSQL = ` insert into holdfast.outbox (line, topic, id, key, headers, size, value) select $1, $2, $3, $4, $5, $6, `

	// "where false" locks the row without writing a new version of it.
	sendSQL = `
		with line as (
			insert into holdfast.outbox_line select $1, 0, false where $1::uuid is not null
			on conflict (id) do update set sequence = 0 where false returning 1)` +
		insertSQL + `$7 from (select count(*) from line) locked`

	appendSQL = `
		with line as (
			insert into holdfast.outbox_line as l values ($1, 1, true)
			on conflict (id) do update set sequence = l.sequence + 1, numbered = true returning sequence),
		message as (` + insertSQL + `$7::bytea || convert_to(sequence::text, 'UTF8') || $8::bytea from line)
		select sequence from line`
)

// Send writes a message, with the trace context of ctx, and returns its id. In a
// handler the write is pipelined with the batch, and its failure fails the event.
// A rebuild writes nothing for an event that the live consumer has settled.
func Send(ctx context.Context, tx pgx.Tx, m Message) (id string, err error) {
	m.ID = idFor(tx, m.ID)
	args, err := m.columns(ctx, len(m.Value))
	if err != nil {
		return "", err
	}
	args = append(args, m.Value)
	switch handler := sqltx.RunOf(tx); {
	case handler == nil:
		if _, err := tx.Exec(ctx, sendSQL, args...); err != nil {
			return "", fmt.Errorf("writing to the outbox: %w", err)
		}
	case handler.Replayed:
		return m.ID, nil
	default:
		handler.Queue(sendSQL, args...)
	}
	outboxdb.Hint(m.Topic)
	return m.ID, nil
}

// idFor returns the chosen id, or makes one.
func idFor(tx pgx.Tx, chosen string) string {
	if chosen != "" {
		return chosen
	}
	if handler := sqltx.RunOf(tx); handler != nil {
		id := uuid.UUID(ident.Output(handler.NextOutput()))
		id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80 // version 8, for receivers that check
		return id.String()
	}
	return uuid.NewString()
}

// CheckTopic returns the error that writing to a topic with this name would give, so
// that a program can check its settings at start.
func CheckTopic(name string) error {
	if err := topics.CheckName(name); err != nil {
		return invalid("%w", err)
	}
	return nil
}

// columns checks the message, and returns the parameters of insertSQL.
func (m Message) columns(ctx context.Context, valueSize int) ([]any, error) {
	if err := CheckTopic(m.Topic); err != nil {
		return nil, err
	}
	headers := m.headers(ctx)
	size := len(m.Key) + valueSize
	for _, part := range headers {
		size += len(part) + 5 // with its length
	}
	switch {
	case !utf8.ValidString(m.ID) || strings.ContainsRune(m.ID, 0):
		return nil, invalid("the id %q is not text", m.ID)
	case size > outboxdb.MaxSize:
		return nil, invalid("the message has %d bytes, and the limit is %d", size, outboxdb.MaxSize)
	}
	var line *[16]byte
	var key []byte
	if m.Key != "" {
		line, key = new([16]byte(ident.OutboxLine(m.Topic, m.Key))), []byte(m.Key)
	}
	return append(make([]any, 0, 8), line, m.Topic, m.ID, key, headers, size), nil
}

// headers returns names and values in turn. A trace context that the caller has
// set stands; an id header, copied from another message, doesn't.
func (m Message) headers(ctx context.Context) [][]byte {
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	headers := [][]byte{[]byte(IDHeader), []byte(m.ID)}
	for _, h := range m.Headers {
		if h.Key == "traceparent" {
			clear(trace)
		}
		if h.Key != IDHeader {
			headers = append(headers, []byte(h.Key), h.Value)
		}
	}
	for name, value := range trace {
		headers = append(headers, []byte(name), []byte(value))
	}
	return headers
}

// invalid is an error that no retry cures: a handler that returns it parks its event.
func invalid(format string, args ...any) error {
	return fault.Mark(fault.Permanent, fmt.Errorf("outbox: "+format, args...))
}
