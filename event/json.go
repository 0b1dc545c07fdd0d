package event

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/internal/canon"
)

// JSON decodes records whose value is JSON. The zero value reads Holdfast's own
// envelope. Each field up to Producer is a location, which is one of:
//
//	payload.stock_id  a path of members from the root; \. is a dot in a name
//	header:name       a Kafka header
//	kafka:key         the record's key
//	kafka:timestamp   the record's timestamp (Time only)
//	kafka:offset      the record's coordinates (ID only)
//	.                 the whole value (Payload only)
//	-                 nowhere (not for ID or Payload)
//
// kafka:offset is the weaker choice for a topic without ids: it recognises a
// record that is read twice, but not an event that was produced twice.
//
// A member that a location names belongs to the envelope, also where it lies
// inside the payload: the fingerprint takes its meaning, not its spelling.
// Changing locations can therefore change the fingerprints of past events.
//
// To adjust what JSON returns, call it from a [DecoderFunc]. A type that embeds
// it would inherit Compile, which knows nothing of that type's Decode.
type JSON struct {
	ID       string // default: event_id or eventId
	Type     string // default: event_type or eventType
	Version  string // default: schema_version or schemaVersion
	Time     string // default: occurred_at or occurredAt
	Payload  string // default: payload, or without that member the whole value
	Key      string // default: kafka:key
	Sequence string // default: nowhere
	Previous string // default: nowhere
	Producer string // default: nowhere

	// DefaultType is the type of an event that names none.
	DefaultType string
	// TombstoneType, if set, makes a tombstone an event of that type. Its key is
	// the Kafka key and its payload null. Its id is the ID header where there is
	// one, and otherwise the record's coordinates.
	TombstoneType string
}

// Decode implements [Decoder]. It compiles j on every call, so a decoder that
// wraps j should call [JSON.Compile] once instead.
func (j JSON) Decode(ctx context.Context, r *Record, s Settings) (Envelope, error) {
	d, err := j.Compile()
	if err != nil {
		return Envelope{}, err
	}
	return d.Decode(ctx, r, s)
}

// Compile checks the locations, and returns a faster decoder with the same
// results. That decoder has the method Where too.
func (j JSON) Compile() (Decoder, error) {
	c := &compiled{JSON: j}
	for f := range fieldCount {
		for _, text := range j.locations(f) {
			l, err := parseLocation(f, text, &c.plan)
			if err != nil {
				return nil, fmt.Errorf("the %s can't be at %q: %w", f, text, err)
			}
			c.at[f] = append(c.at[f], l)
		}
	}
	if j.Type == nowhere && j.DefaultType == "" {
		return nil, fmt.Errorf("the type can't be at %q without a DefaultType", nowhere)
	}
	for _, name := range []string{j.DefaultType, j.TombstoneType} {
		if err := checkName(fieldType, name, Settings{}); err != nil {
			return nil, err
		}
	}
	// The consumer sets this time. One on the wire is no content, even in a
	// message that is its own payload.
	c.plan.Lift("received_at")
	c.plan.Lift("receivedAt")
	return c, nil
}

// Where says where a field is looked for, such as "payload.stock_id". The fields
// are "id", "type", "version", "time", "payload", "key", "sequence", "previous"
// and "producer". The answer is empty for one that is not looked for.
func (j JSON) Where(field string) string {
	for f := range fieldCount {
		if f.String() == field {
			return strings.Join(j.locations(f), " or ")
		}
	}
	return ""
}

// locations lists the places of a field, the preferred one first.
func (j JSON) locations(f field) []string {
	text := [fieldCount]string{
		fieldID: j.ID, fieldType: j.Type, fieldVersion: j.Version, fieldTime: j.Time, fieldPayload: j.Payload,
		fieldKey: j.Key, fieldSequence: j.Sequence, fieldPrevious: j.Previous, fieldProducer: j.Producer,
	}[f]
	switch {
	case text == "":
		return fields[f].defaults
	case text == nowhere && f != fieldID && f != fieldPayload:
		return nil
	}
	return []string{text}
}

// compiled is a JSON whose locations are parsed.
type compiled struct {
	JSON
	plan canon.Plan
	at   [fieldCount][]location
}

// scanned is what Read would lose by scanning only the payload of an envelope
// that came from JSON.
type scanned struct {
	payload []byte // a copy: content holds only while the payload is the same
	content []byte // without the envelope's members
	version int    // 0 if the record said so, which is not the same as absent
}

// Decode serves decoders that wrap this one; Read itself calls decode.
func (c *compiled) Decode(_ context.Context, r *Record, s Settings) (Envelope, error) {
	w := newWorkspace()
	defer w.release()
	var e Envelope
	err := c.decode(w, r, s.withDefaults(), &e)
	if !fatal(err) {
		e.scanned = &scanned{bytes.Clone(e.Payload), bytes.Clone(w.content), e.Version}
	}
	return e, err
}
