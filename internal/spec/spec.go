// Package spec is a consumer as the engine sees it: what package handlers has
// registered, without its type parameters.
package spec

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/fold"
	"github.com/holdfast/holdfast/internal/migrate"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/sqltx"
)

// Declaration lets the engine read a handlers.Registry, which embeds it, without a
// method that users would see.
type Declaration func() (*Consumer, error)

func (d Declaration) check() (*Consumer, error) { return d() }

// Of checks a registry, and returns what it declares.
func Of(registry interface{ check() (*Consumer, error) }) (*Consumer, error) { return registry.check() }

// Order does the same for a handlers.Order.
type Order struct{ declared order.Rules }

// NewOrder wraps rules.
func NewOrder(rules order.Rules) Order { return Order{rules} }

func (o Order) rules() order.Rules { return o.declared }

// RulesOf returns an order's rules.
func RulesOf(o interface{ rules() order.Rules }) order.Rules { return o.rules() }

// Consumer is one consumer's declaration.
type Consumer struct {
	Name    string
	Rules   order.Rules
	Decoder event.Decoder
	Topics  []string
	// Handlers has an entry for every version that upcasters can lift to a handler.
	Handlers   map[Kind]*Handler
	Ignored    []string
	Tables     []*fold.Table
	Migrations []migrate.Set
	// Rebuilds names the consumer that this one is to replace, if any.
	Rebuilds string
	// Fetch, if set, is asked for gaps that are older than FetchAfter.
	Fetch      func(context.Context, Gap) ([]event.Record, error)
	FetchAfter time.Duration
}

// Gap is handlers.Gap.
type Gap struct {
	Key, Producer string
	First, Last   int64
}

// Kind is an event type at one version.
type Kind struct {
	Type    string
	Version int
}

// Handler handles one kind of event.
type Handler struct {
	// Bind decodes, lifts and validates an event's payload.
	Bind func(*event.Envelope) (Call, error)
	// Version is the version that the handler was written for.
	Version int
	// Table is set for a fold.
	Table *fold.Table
	// Tokens says that payloads may have an idempotency key.
	Tokens bool
}

// Call is a handler with its payload. It runs once.
type Call interface {
	// Token returns the payload's idempotency key, or "".
	Token() string
	Run(context.Context, *Scope) error
}

// Scope is what a call runs with.
type Scope struct {
	// Owner marks the event's statements in the pipeline.
	Owner      int
	Record     *event.Record
	Envelope   *event.Envelope
	ReceivedAt time.Time
	Attempt    int
	Repeat     bool
	Replayed   bool
	// SQL is set for an SQL handler, and Folds for a fold.
	SQL   *sqltx.Run
	Folds *fold.Cache
}

// Where says where the decoder looks for a field, if it tells: "" is nowhere.
func (c *Consumer) Where(field string) (location string, tells bool) {
	decoder, tells := c.Decoder.(interface{ Where(string) string })
	if tells {
		location = decoder.Where(field)
	}
	return location, tells
}

// Unhandled decides an event that has no handler. An ignore rule covers only types
// without any handler: a new version of a handled type must not vanish.
func (c *Consumer) Unhandled(kind Kind) order.Result {
	var versions []int
	for known := range c.Handlers {
		if known.Type == kind.Type {
			versions = append(versions, known.Version)
		}
	}
	slices.Sort(versions)
	switch {
	case len(versions) > 0:
		return order.Result{Outcome: order.Parked, Reason: order.UnknownVersion, Detail: fmt.Sprintf(
			"no handler or upcaster takes version %d of type %q; the known versions are %v", kind.Version, kind.Type, versions)}
	case slices.ContainsFunc(c.Ignored, func(pattern string) bool { return matches(pattern, kind.Type) }):
		return order.Result{Outcome: order.Ignored}
	}
	return order.Result{Outcome: order.Parked, Reason: order.UnknownType, Detail: fmt.Sprintf(
		"no handler takes type %q; add one, or pass the type over with HOLDFAST_IGNORE_TYPES", kind.Type)}
}

// Knows reports whether events of that kind are handled or ignored.
func (c *Consumer) Knows(kind Kind) bool {
	return c.Handlers[kind] != nil || c.Unhandled(kind).Outcome == order.Ignored
}

// matches compares a name with a pattern in which only * is special. path.Match
// would stop * at the slashes that type names often have.
func matches(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	name, ok := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 {
		return ok && name == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		_, name, found = strings.Cut(name, part)
		ok = ok && found
	}
	return ok && strings.HasSuffix(name, parts[len(parts)-1])
}
