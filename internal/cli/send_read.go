package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/holdfast/holdfast/event"
)

// outgoing is a record to send. Its value is the file's text, without white space.
type outgoing struct {
	Key   string         `json:"key"`
	Value jsontext.Value `json:"value"`
}

// eventReader makes records of a file's events.
type eventReader struct {
	keyPath     string
	anyEnvelope bool
}

// read returns all the events, or an error that names the first bad one's line.
func (r eventReader) read(input io.Reader) ([]outgoing, error) {
	text, err := io.ReadAll(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	lineAt := func(offset int64) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
	var records []outgoing
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(text)); ; {
		start := int64(len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n,")))
		var value jsontext.Value
		if kind := decoder.PeekKind(); kind == ']' || kind == '[' && decoder.StackDepth() == 0 {
			_, err = decoder.ReadToken()
		} else {
			value, err = decoder.ReadValue()
		}
		switch syntax, bad := errors.AsType[*jsontext.SyntacticError](err); {
		case bad && lineAt(syntax.ByteOffset) > lineAt(start): // the mistake may be on either line
			return nil, fmt.Errorf("line %d: not valid JSON: %w, noticed on line %d", lineAt(start), syntax.Err, lineAt(syntax.ByteOffset))
		case bad:
			return nil, fmt.Errorf("line %d: not valid JSON: %w", lineAt(syntax.ByteOffset), syntax.Err)
		case errors.Is(err, io.EOF) && len(records) == 0:
			return nil, errors.New("it holds no event")
		case errors.Is(err, io.EOF):
			return records, nil
		case err == nil && value != nil:
			var record outgoing
			record, err = r.record(value.Clone())
			records = append(records, record)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", lineAt(start), err)
		}
	}
}

type object map[string]jsontext.Value

// members returns nil for a value that is no object.
func members(value jsontext.Value) (o object) {
	_ = json.Unmarshal(value, &o)
	return o
}

func (r eventReader) record(value jsontext.Value) (outgoing, error) {
	if value.Kind() != '{' {
		return outgoing{}, fmt.Errorf("an event must be a JSON object, not %s", shorten(string(value), 40))
	}
	if err := value.Compact(); err != nil {
		return outgoing{}, err
	}
	root := members(value)
	if !r.anyEnvelope && root.looksLikeOurs() {
		// Which zone a time without one has is the consumer's setting.
		_, _, err := event.Read(context.Background(), event.JSON{}, &event.Record{Value: value}, event.Settings{TimeZone: time.UTC})
		if err != nil {
			return outgoing{}, fmt.Errorf("%w (--any-envelope sends it as it is)", err)
		}
	}
	if r.keyPath == "" {
		return outgoing{members(root["payload"]).sequencedID(), value}, nil
	}
	member := value
	for name := range strings.SplitSeq(r.keyPath, ".") {
		member = members(member)[name]
	}
	if key := keyText(member); key != "" {
		return outgoing{key, value}, nil
	}
	return outgoing{}, fmt.Errorf("the event has no string or number at %s", r.keyPath)
}

func (o object) looksLikeOurs() bool {
	return slices.ContainsFunc([]string{"event_id", "eventId", "event_type", "eventType"}, func(name string) bool { return o[name] != nil })
}

// sequencedID returns the member X_id, where there is also an X_sequence.
func (o object) sequencedID() string {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if thing, ok := strings.CutSuffix(name, "_sequence"); ok && o[thing+"_id"] != nil {
			return keyText(o[thing+"_id"])
		}
	}
	return ""
}

func keyText(value jsontext.Value) (key string) {
	if value.Kind() == '0' {
		return string(value)
	}
	_ = json.Unmarshal(value, &key) // anything but a string gives none
	return key
}
