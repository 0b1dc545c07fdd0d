package event

import (
	"errors"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/canon"
)

// field is a part of the envelope that has a location.
type field int

const (
	fieldID field = iota
	fieldType
	fieldVersion
	fieldTime
	fieldPayload
	fieldKey
	fieldSequence
	fieldPrevious
	fieldProducer
	fieldCount
)

var fields = [fieldCount]struct {
	name     string
	defaults []string
}{
	fieldID:       {"id", []string{"event_id", "eventId"}},
	fieldType:     {"type", []string{"event_type", "eventType"}},
	fieldVersion:  {"version", []string{"schema_version", "schemaVersion"}},
	fieldTime:     {"time", []string{"occurred_at", "occurredAt"}},
	fieldPayload:  {"payload", []string{"payload", "."}},
	fieldKey:      {"key", []string{"kafka:key"}},
	fieldSequence: {name: "sequence"},
	fieldPrevious: {name: "previous"},
	fieldProducer: {name: "producer"},
}

func (f field) String() string { return fields[f].name }

const nowhere = "-"

type source int

const (
	inMember source = iota
	inWholeValue
	inHeader
	inKafkaKey
	inKafkaTimestamp
	inKafkaOffset
)

// location is a parsed field of [JSON].
type location struct {
	source source
	slot   canon.Slot // for inMember
	header string     // for inHeader
}

// parseLocation reads a location of f, and adds it to plan if it is a member.
func parseLocation(f field, text string, plan *canon.Plan) (location, error) {
	header, isHeader := strings.CutPrefix(text, "header:")
	isKafka := strings.HasPrefix(text, "kafka:")
	switch {
	case text == nowhere:
		return location{}, errors.New("every event needs one")
	case text == "." && f == fieldPayload:
		return location{source: inWholeValue}, nil
	case text == ".":
		return location{}, errors.New("only the payload can be the whole value")
	case f == fieldPayload && (isHeader || isKafka):
		return location{}, errors.New("it must be a member or the whole value")
	case isHeader && header == "":
		return location{}, errors.New("the header has no name")
	case isHeader:
		return location{source: inHeader, header: header}, nil
	case text == "kafka:key":
		return location{source: inKafkaKey}, nil
	case text == "kafka:timestamp" && f == fieldTime:
		return location{source: inKafkaTimestamp}, nil
	case text == "kafka:offset" && f == fieldID:
		return location{source: inKafkaOffset}, nil
	case isKafka:
		return location{}, errors.New("a record offers kafka:key, kafka:timestamp for the time and kafka:offset for the id")
	}
	path := splitPath(text)
	switch {
	case slices.Contains(path, ""):
		return location{}, errors.New("the path has an empty member name")
	case f == fieldPayload:
		return location{slot: plan.Subject(path...)}, nil
	}
	return location{slot: plan.Lift(path...)}, nil
}

// splitPath splits at dots, except those that follow a backslash.
func splitPath(text string) []string {
	var path []string
	for part := range strings.SplitSeq(text, ".") {
		if last := len(path) - 1; last >= 0 && strings.HasSuffix(path[last], `\`) {
			path[last] = strings.TrimSuffix(path[last], `\`) + "." + part
		} else {
			path = append(path, part)
		}
	}
	return path
}
