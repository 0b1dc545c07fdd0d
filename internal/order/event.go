package order

import "time"

// Outcome is what has become of a record.
type Outcome string

// The outcomes. Held, Retrying and Parked are unsettled; the rest are final.
const (
	Applied   Outcome = "applied"
	Duplicate Outcome = "duplicate"
	Ignored   Outcome = "ignored"
	Stale     Outcome = "stale"
	Skipped   Outcome = "skipped"
	Tombstone Outcome = "tombstone"
	Held      Outcome = "held"
	Retrying  Outcome = "retrying"
	Parked    Outcome = "parked"
)

// Unsettled reports whether a record with this outcome has to be kept.
func (o Outcome) Unsettled() bool { return o == Held || o == Retrying || o == Parked }

// Reason says why a record is unsettled.
type Reason string

// The reasons.
const (
	Predecessor     Reason = "predecessor"
	Failed          Reason = "failed"
	UnknownType     Reason = "unknown_type"
	UnknownVersion  Reason = "unknown_version"
	Invalid         Reason = "invalid"
	Conflict        Reason = "conflict"
	SequenceTaken   Reason = "sequence_taken"
	ForeignProducer Reason = "foreign_producer"
	Malformed       Reason = "malformed"
	TooLarge        Reason = "too_large"
)

// Blocks reports whether a record kept for this reason has a place in its line,
// so that later events wait for it.
func (r Reason) Blocks() bool {
	return r == Predecessor || r == Failed || r == Invalid || r.unknown()
}

func (r Reason) unknown() bool { return r == UnknownType || r == UnknownVersion }

// Status is an event's outcome so far.
type Status struct {
	Outcome  Outcome
	Reason   Reason
	Detail   string
	Attempts int
	RetryAt  time.Time
	// Passed counts the numbers just below a skipped event that go with it. Under Latest
	// they are stale from then on, though no event has brought their state.
	Passed int64
}

// Event is what the decision needs to know of an event.
type Event struct {
	// Ref is the caller's own handle.
	Ref      int
	Producer string
	Sequence int64
	// Turn comes from [Rules.Turn]. Without numbers, the decider assigns it.
	Turn int64
	// Skip settles the event without effect when its turn comes.
	Skip bool
	Status
}

// Park keeps the event until something changes.
func (e *Event) Park(reason Reason, detail string) {
	e.Status = Status{Outcome: Parked, Reason: reason, Detail: detail, Attempts: e.Attempts}
}

func (e *Event) settle(outcome Outcome) { e.Status = Status{Outcome: outcome} }

// Result is the answer of a [Runner]. The zero value means "not now": the event
// stays as it is, and its stream is due again.
type Result struct {
	// Outcome is Applied, Ignored, Retrying (a failure that may pass) or Parked.
	Outcome Outcome
	Reason  Reason
	Detail  string
	// Attempts is how many attempts the run used up.
	Attempts int
	// After is how long "not now" lasts.
	After time.Duration
}

// Runner gives events their effect.
type Runner interface {
	// Run applies an event whose turn has come. A failed run leaves no effect.
	Run(*Event) Result
	// Knows reports whether there is a handler or an ignore rule for the event.
	Knows(*Event) bool
}

// Retry is the policy for failures that may pass.
type Retry struct {
	MaxAttempts int
	Backoff     time.Duration
}

const maxBackoff = 5 * time.Minute

// Delay is the wait after that many failed attempts. It doubles up to five
// minutes, or stays at Backoff if that is longer.
func (r Retry) Delay(attempts int) time.Duration {
	delay := r.Backoff
	for ; attempts > 1 && delay < maxBackoff; attempts-- {
		delay = min(2*delay, maxBackoff)
	}
	return delay
}
