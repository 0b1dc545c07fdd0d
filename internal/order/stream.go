package order

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Stream is the state of one sequence of events: usually one key's.
type Stream struct {
	// Position is the number of the last settled event.
	Position int64
	// Floor is the highest number of which the inbox may know nothing, because it
	// was seeded or has expired.
	Floor int64
	// Owner is the producer of the first settled event, once Owned.
	Owner string
	Owned bool
	// Due is when the stream can next move without a new event, or zero.
	Due time.Time
	// Lines hold the waiting events. There are several only while several
	// producers contend for a stream that nobody owns.
	Lines []*Line
	// Evicted are the lines of the producers that lost the stream. The caller
	// parks their stored events as foreign.
	Evicted []*Line

	// The usual stream has one line, which never holds a second event. This is room for that.
	first struct {
		line   Line
		events [1]*Event
		lines  [1]*Line
	}
}

// Line is one producer's waiting events, of which the caller may have loaded
// only the first few.
type Line struct {
	Producer string
	// Events are the known events, by turn.
	Events []*Event
	// Top is at least the highest turn of any event in the line.
	Top int64
	// Partial says that there may be more events, with turns from Horizon up.
	Partial bool
	Horizon int64
	// Claimed are turns beyond the horizon that are known to be taken. The caller
	// looks them up for every event that it offers with a turn up to Top.
	Claimed map[int64]bool
}

// StoredLine returns a line of which no event has been loaded.
func StoredLine(producer string, top int64) *Line {
	return &Line{Producer: producer, Top: top, Partial: true, Horizon: math.MinInt64}
}

// Unloaded reports whether even the line's first event is unknown, so that
// nothing in it can move.
func (l *Line) Unloaded() bool { return l.Partial && l.Horizon == math.MinInt64 }

// Waiting reports whether the line may hold events.
func (l *Line) Waiting() bool { return l.Partial || len(l.Events) > 0 }

// front returns the first event, if it is known.
func (l *Line) front() *Event {
	if len(l.Events) == 0 || l.Partial && l.Events[0].Turn >= l.Horizon {
		return nil
	}
	return l.Events[0]
}

func (l *Line) pop() {
	if len(l.Events) == 1 {
		l.Events = l.Events[:0] // keeps the room for the next event
		return
	}
	l.Events = l.Events[1:]
}

// insert puts the event in its place, unless another has it.
func (l *Line) insert(e *Event) bool {
	at, taken := slices.BinarySearchFunc(l.Events, e.Turn, func(other *Event, turn int64) int {
		return cmp.Compare(other.Turn, turn)
	})
	if taken || l.Claimed[e.Turn] {
		return false
	}
	if !l.Waiting() || e.Turn > l.Top {
		l.Top = e.Turn
	}
	l.Events = slices.Insert(l.Events, at, e)
	return true
}

// Line returns the line with that name, or nil.
func (s *Stream) Line(producer string) *Line {
	for _, line := range s.Lines {
		if line.Producer == producer {
			return line
		}
	}
	return nil
}

// addLine starts a line. From then on the stream must not be copied.
func (s *Stream) addLine(producer string) *Line {
	if s.Lines != nil {
		s.Lines = append(s.Lines, &Line{Producer: producer})
	} else {
		s.first.line = Line{Producer: producer, Events: s.first.events[:0]}
		s.Lines = append(s.first.lines[:0], &s.first.line)
	}
	return s.Lines[len(s.Lines)-1]
}

func (s *Stream) wake(at time.Time) {
	if s.Due.IsZero() || at.Before(s.Due) {
		s.Due = at
	}
}
