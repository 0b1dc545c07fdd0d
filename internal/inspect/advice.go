package inspect

import (
	"strings"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/order"
)

// Advice is an action that would release or remove an event.
type Advice struct {
	// When says in which case this is the action to take.
	When   string       `json:"when"`
	Verb   inbox.Verb   `json:"verb"`
	Filter inbox.Filter `json:"filter"`
	Force  bool         `json:"force"`
	// Command is the action as a line for a shell. It lacks only the text after --why.
	Command string `json:"command"`
}

func advise(when string, verb inbox.Verb, f inbox.Filter, force bool) Advice {
	words := []string{"holdfast", string(verb), f.String()}
	if force {
		words = append(words, "--force")
	}
	return Advice{When: when, Verb: verb, Filter: f, Force: force, Command: strings.Join(append(words, "--why"), " ") + " '...'"}
}

// Advice returns the actions that suit all of the cause's events, the likeliest
// first. Held events have none: see their key's [Story].
func (c Cause) Advice() []Advice { return adviceFor(order.Reason(c.Reason), c.Filter()) }

func (u Unsettled) advice() []Advice { return adviceFor(order.Reason(u.Reason), u.filter()) }

// filter picks this event alone, by its event id where that is enough.
func (u Unsettled) filter() inbox.Filter {
	if u.InLine {
		return inbox.Filter{Consumer: u.Consumer, EventID: u.EventID, Reason: u.Reason}
	}
	return inbox.Filter{Consumer: u.Consumer, ID: u.ID}
}

func adviceFor(reason order.Reason, f inbox.Filter) []Advice {
	skip := advise("to go on without its effect", inbox.Skip, f, false)
	discard := advise("if the producer will send a corrected event", inbox.Discard, f, false)
	switch reason {
	case order.Failed, order.Invalid:
		return []Advice{advise("once the cause is fixed", inbox.Retry, f, false), skip, discard}
	case order.UnknownType, order.UnknownVersion:
		skip.When = "unless you deploy a handler, which takes it up by itself"
		return []Advice{skip}
	case order.Conflict, order.SequenceTaken, order.ForeignProducer:
		discard.When = "if it was sent in error"
		return []Advice{discard, advise("to apply it as well, outside the order", inbox.Retry, f, true)}
	case order.Malformed, order.TooLarge:
		return []Advice{advise("once the decoder or the limit is changed", inbox.Retry, f, false), discard}
	default:
		return nil
	}
}
