package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/sqltx"
)

// Event is a fact to send in Holdfast's envelope.
type Event struct {
	// ID, Topic, Key and Headers are as in [Message].
	ID, Topic, Key string
	Headers        []event.Header
	Type           string
	// Version is 1 by default.
	Version int
	// OccurredAt is the present by default.
	OccurredAt time.Time
	// Payload is encoded by encoding/json.
	Payload any
}

// Publish is [Send] for an event. The id that it returns is also the event_id.
func Publish(ctx context.Context, tx pgx.Tx, e Event) (id string, err error) {
	m, payload, err := e.open(tx)
	if err != nil {
		return "", err
	}
	m.Value = slices.Concat(m.Value, payload, []byte("}"))
	return Send(ctx, tx, m)
}

// Append is [Publish] with the next number of the event's key and topic. It adds the
// number to the payload, an object that must lack that member, and returns it.
//
// Numbers start at 1 and have no gaps: a rollback gives its numbers back, and a key's
// count is kept for good. Where a rebuild writes nothing, the number is 0.
func Append(ctx context.Context, tx pgx.Tx, e Event, sequenceMember string) (sequence int64, err error) {
	m, payload, err := e.open(tx)
	if err != nil {
		return 0, err
	}
	var members map[string]json.RawMessage
	switch {
	case e.Key == "" || sequenceMember == "":
		return 0, invalid("a numbered event needs a key, and a member for its number")
	case json.Unmarshal(payload, &members) != nil || members == nil:
		return 0, invalid("the payload of a numbered event must be a JSON object")
	case members[sequenceMember] != nil:
		return 0, invalid("the payload already has the member %q, which is for its number", sequenceMember)
	}
	// The database puts the number between these two, which saves a round trip.
	name, _ := json.Marshal(sequenceMember) // a string always encodes
	before := slices.Concat(m.Value, payload[:len(payload)-1])
	if len(members) > 0 {
		before = append(before, ',')
	}
	before, after := append(append(before, name...), ':'), []byte("}}")

	args, err := m.columns(ctx, len(before)+len(after))
	if err != nil {
		return 0, err
	}
	if handler := sqltx.RunOf(tx); handler != nil && handler.Replayed {
		return 0, nil
	}
	if err := tx.QueryRow(ctx, appendSQL, append(args, before, after)...).Scan(&sequence); err != nil {
		return 0, fmt.Errorf("writing to the outbox: %w", err)
	}
	outboxdb.Hint(m.Topic)
	return sequence, nil
}

// open returns a message whose value is the envelope up to its payload, and the payload.
func (e Event) open(tx pgx.Tx) (m Message, payload []byte, err error) {
	if e.Type == "" || e.Version < 0 {
		return m, nil, invalid("an event needs a type, and a version that is not negative")
	}
	if payload, err = json.Marshal(e.Payload); err != nil {
		return m, nil, invalid("encoding the payload: %w", err)
	}
	if e.OccurredAt.IsZero() {
		e.OccurredAt = time.Now()
	}
	m = Message{ID: idFor(tx, e.ID), Topic: e.Topic, Key: e.Key, Headers: e.Headers}
	head, err := json.Marshal(struct {
		ID         string    `json:"event_id"`
		Type       string    `json:"event_type"`
		Version    int       `json:"schema_version"`
		OccurredAt time.Time `json:"occurred_at"`
	}{m.ID, e.Type, cmp.Or(e.Version, 1), e.OccurredAt})
	if err != nil {
		return m, nil, invalid("encoding the envelope: %w", err)
	}
	m.Value = append(head[:len(head)-1], `,"payload":`...)
	return m, payload, nil
}
