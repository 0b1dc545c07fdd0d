package order

import (
	"fmt"
	"time"
)

// Decider moves streams forward. It records its decisions in the streams and
// events that it is given, for the caller to store.
type Decider struct {
	Rules  Rules
	Retry  Retry
	Now    time.Time
	Runner Runner
}

// Offer decides a new event, and then the events that it releases.
func (d *Decider) Offer(s *Stream, e *Event) {
	name := d.Rules.Line(e.Producer)
	if s.Owned && name != s.Owner {
		e.Park(ForeignProducer, ForeignDetail(s.Owner))
		return
	}
	line := s.Line(name)
	if line == nil {
		line = s.addLine(name)
	}
	if !d.Rules.Numbered() {
		e.Turn = s.Position + 1
		if line.Waiting() {
			e.Turn = line.Top + 1
		}
	}
	if d.dismissPassed(s, e) {
		return
	}
	if !line.insert(e) {
		e.Park(SequenceTaken, d.takenDetail(e))
		return
	}
	e.Status = Status{Outcome: Held, Reason: Predecessor}
	if line.front() == e {
		d.advance(s, line)
	}
}

// Resume releases what can be released, and works out anew when the stream is
// due. The first events of all its lines must be loaded.
func (d *Decider) Resume(s *Stream) {
	s.Due = time.Time{}
	for i := 0; i < len(s.Lines); i++ { // a producer that wins the stream leaves one line
		d.advance(s, s.Lines[i])
	}
}

// Force runs a parked event outside its stream's order. If that fails, the event
// stays parked for its old reason.
func (d *Decider) Force(e *Event) {
	switch result := d.Runner.Run(e); result.Outcome {
	case Applied, Ignored:
		e.settle(result.Outcome)
	case "":
		e.Park(e.Reason, "the forced retry did not run: "+result.Detail)
	default:
		e.Attempts += max(result.Attempts, 1) // also without a handler: a rebuild forces only the untried
		e.Park(e.Reason, "the forced retry failed: "+result.Detail)
	}
}

// advance settles a line's events from the front until one has to wait.
func (d *Decider) advance(s *Stream, line *Line) {
	for e := line.front(); e != nil; e = line.front() {
		if d.dismissPassed(s, e) {
			line.pop()
			continue
		}
		if d.Rules.waitsForGaps() && e.Turn-1 > s.Position || !d.attempt(s, e) {
			return
		}
		line.pop()
		s.Position = e.Turn
		if d.Rules.Numbered() {
			s.Position = e.Sequence
		}
		if !s.Owned {
			s.award(line)
		}
	}
	if line.Partial {
		s.wake(d.Now)
	}
}

// dismissPassed decides an event whose turn is over, and reports whether it was.
func (d *Decider) dismissPassed(s *Stream, e *Event) bool {
	if !d.Rules.Numbered() {
		return false
	}
	// A seed need not be a number of a filtered stream, so a chain may jump over it.
	forks := e.Turn <= s.Position && s.Position != s.Floor
	switch {
	case e.Sequence <= s.Floor, e.Sequence < s.Position && d.Rules.Contract == Latest:
		e.settle(Stale)
	case e.Sequence > s.Position && !forks:
		return false
	case e.Skip:
		e.settle(Skipped)
	default:
		e.Park(SequenceTaken, d.takenDetail(e))
	}
	return true
}

// attempt tries to settle an event whose turn it is, and reports whether it did.
func (d *Decider) attempt(s *Stream, e *Event) bool {
	switch {
	case e.Skip:
		e.settle(Skipped)
		if d.Rules.Contract == Latest {
			e.Passed = e.Sequence - 1 - s.Position
		}
		return true
	case e.Outcome == Retrying && e.RetryAt.After(d.Now):
		s.wake(e.RetryAt)
		return false
	case e.Outcome == Parked && (!e.Reason.unknown() || !d.Runner.Knows(e)):
		return false
	}
	result := d.Runner.Run(e)
	e.Attempts = max(e.Attempts, min(e.Attempts+result.Attempts, d.Retry.MaxAttempts))
	switch {
	case result.Outcome == Applied, result.Outcome == Ignored:
		e.settle(result.Outcome)
		return true
	case result.Outcome == "":
		s.wake(d.Now.Add(result.After))
	case result.Outcome == Retrying && e.Attempts < d.Retry.MaxAttempts:
		e.Outcome, e.Reason, e.Detail = Retrying, Failed, result.Detail
		e.RetryAt = d.Now.Add(d.Retry.Delay(e.Attempts))
		s.wake(e.RetryAt)
	default:
		e.Park(result.Reason, result.Detail)
	}
	return false
}

// award gives the stream to a line's producer, and evicts the others.
func (s *Stream) award(winner *Line) {
	s.Owner, s.Owned = winner.Producer, true
	for _, line := range s.Lines {
		if line == winner {
			continue
		}
		for _, e := range line.Events {
			e.Park(ForeignProducer, ForeignDetail(s.Owner))
		}
		s.Evicted = append(s.Evicted, line)
	}
	s.Lines = append(s.Lines[:0], winner)
}

// ForeignDetail explains why another producer's event is parked.
func ForeignDetail(owner string) string {
	return fmt.Sprintf("this key belongs to producer %q, and another producer's numbers say nothing about its order", owner)
}

func (d *Decider) takenDetail(e *Event) string {
	if d.Rules.Contract == Chained {
		return fmt.Sprintf("sequence %d, or the place after %d, is passed or taken by an event with another id", e.Sequence, e.Turn-1)
	}
	return fmt.Sprintf("sequence %d is passed or taken by an event with another id", e.Sequence)
}
