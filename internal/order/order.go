// Package order decides what becomes of an event: apply, hold, retry, park or
// release. It does no I/O and reads no clock. Live traffic, retries and operator
// actions all pass through its [Decider].
package order

import "fmt"

// Contract is what the producer promises about its numbers.
type Contract string

// The ordering contracts.
const (
	Contiguous  Contract = "contiguous"
	Chained     Contract = "chained"
	Latest      Contract = "latest"
	Arrival     Contract = "arrival"
	Independent Contract = "independent"
)

// Scope says which events are ordered against each other.
type Scope string

// The scopes.
const (
	PerKey      Scope = "key"
	PerProducer Scope = "producer"
	WholeFeed   Scope = "feed"
)

// Producers says how the numbers of several producers relate.
type Producers string

// The producer rules.
const (
	// FirstOwns gives a stream to the producer of its first settled event.
	FirstOwns Producers = "owner"
	// Shared has all producers draw on one sequence.
	Shared Producers = "shared"
	// Separate gives each producer its own sequence.
	Separate Producers = "separate"
)

// Rules is a consumer's declared order.
type Rules struct {
	Contract  Contract
	Scope     Scope
	Producers Producers
	// First is the lowest number of a stream.
	First int64
}

func (r Rules) String() string {
	return fmt.Sprintf("%s (scope %s, producers %s, from %d)", r.Contract, r.Scope, r.Producers, r.First)
}

// Numbered reports whether events carry a sequence that decides their order.
func (r Rules) Numbered() bool { return r.Contract == Latest || r.waitsForGaps() }

func (r Rules) waitsForGaps() bool { return r.Contract == Contiguous || r.Contract == Chained }

// Stream returns the parts of an event's key and producer that name its stream.
func (r Rules) Stream(key, producer string) (streamKey, streamProducer string) {
	if r.Scope == PerKey {
		streamKey = key
	}
	if r.Scope == PerProducer || r.Producers == Separate {
		streamProducer = producer
	}
	return streamKey, streamProducer
}

// Line names the line of its stream in which a producer's events wait.
func (r Rules) Line(producer string) string {
	if r.Producers == FirstOwns {
		return producer
	}
	return ""
}

// Turn returns a numbered event's place in its line. Under Chained that is the
// number after its predecessor's, which makes Contiguous the case without jumps.
func (r Rules) Turn(sequence, previous int64, hasPrevious bool) int64 {
	switch {
	case r.Contract != Chained:
		return sequence
	case hasPrevious:
		return max(previous+1, r.First)
	default:
		return r.First
	}
}

// NewStream returns the state of a stream in which nothing has happened.
func (r Rules) NewStream() Stream { return Stream{Position: r.First - 1, Floor: r.First - 1} }
