package handlers

import (
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/spec"
)

// Order is an ordering contract with its scope and its rule for producers. It is
// stored with the consumer, and a start that declares another is refused.
//
// By default the scope is the key, and a key belongs to the producer of its first
// settled event. Under every contract but [Independent], a failed event makes its
// key wait, and nothing else.
type Order struct{ declaredOrder }

type declaredOrder = spec.Order

func (o Order) with(change func(*order.Rules)) Order {
	rules := spec.RulesOf(o)
	change(&rules)
	return Order{spec.NewOrder(rules)}
}

func contract(c order.Contract, first int64) Order {
	return Order{spec.NewOrder(order.Rules{Contract: c, Scope: order.PerKey, Producers: order.FirstOwns, First: first})}
}

// The ordering contracts.
var (
	// Contiguous is for streams that use every number from 1. An early event waits
	// until its predecessor has settled.
	Contiguous = contract(order.Contiguous, 1)
	// Chained is for streams whose events name their predecessor's number, so that
	// numbers may be missing. The first event names none, or one below the first.
	Chained = contract(order.Chained, 1)
	// Latest is for rising numbers with gaps, where each event carries the whole
	// state. An early event applies, and a lower number is then stale.
	Latest = contract(order.Latest, 0)
	// Arrival is for events without numbers. A key's events apply in Kafka's order
	// within their partition.
	Arrival = contract(order.Arrival, 1)
	// Independent keeps no order: each event applies once, and nothing waits.
	Independent = Order{spec.NewOrder(order.Rules{Contract: order.Independent, Scope: order.PerKey, Producers: order.Shared, First: 1})}
)

// FromZero declares that numbers start at 0.
func (o Order) FromZero() Order {
	return o.with(func(r *order.Rules) { r.First = 0 })
}

// PerProducer orders all of a producer's events in one sequence, whatever their keys.
func (o Order) PerProducer() Order {
	return o.with(func(r *order.Rules) { r.Scope = order.PerProducer })
}

// WholeFeed orders all events in one sequence.
func (o Order) WholeFeed() Order {
	return o.with(func(r *order.Rules) { r.Scope = order.WholeFeed })
}

// SharedSequence declares that all producers draw on one sequence.
func (o Order) SharedSequence() Order {
	return o.with(func(r *order.Rules) { r.Producers = order.Shared })
}

// SeparateSequences declares that each producer has its own sequence.
func (o Order) SeparateSequences() Order {
	return o.with(func(r *order.Rules) { r.Producers = order.Separate })
}

// String describes the order.
func (o Order) String() string { return spec.RulesOf(o).String() }
