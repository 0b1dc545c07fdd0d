// Package handlers is what a consumer is written against: its name, its ordering
// contract, its decoder, and a typed function for each kind of event.
//
// A handler's writes commit together with the event's inbox record. A handler may
// run more than once for an event, but only one run commits, so it must keep no
// state and have no effect outside its transaction. Handlers run concurrently for
// different keys.
package handlers

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/migrate"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/spec"
)

// JSON says where the parts of an event are in a JSON record.
type JSON = event.JSON

// Registry declares one consumer. Fill it before the consumer starts; mistakes
// in it are reported by the start.
type Registry struct {
	declaration
	consumer  spec.Consumer
	upcasters map[spec.Kind]upcaster
	errs      []error
}

type declaration = spec.Declaration

// New declares a consumer. Its name is its identity in the database, and by
// default its Kafka group: under a new name, every event is new.
func New(name string, o Order, decoder event.Decoder) *Registry {
	r := &Registry{
		consumer:  spec.Consumer{Name: name, Rules: spec.RulesOf(o), Decoder: decoder, Handlers: map[spec.Kind]*spec.Handler{}},
		upcasters: map[spec.Kind]upcaster{},
	}
	r.declaration = r.compile
	return r
}

// Name returns the consumer's name.
func (r *Registry) Name() string { return r.consumer.Name }

// DefaultTopics sets the topics to read when the settings name none.
func (r *Registry) DefaultTopics(topics ...string) { r.consumer.Topics = topics }

// Ignore passes over events of these types if they have no handler; their order
// goes on. A * stands for any text.
func (r *Registry) Ignore(types ...string) { r.consumer.Ignored = append(r.consumer.Ignored, types...) }

// Migrations has the consumer apply SQL files named like 001_name.sql when it
// starts. Each is applied once, and recorded under component, which several
// consumers may share.
func (r *Registry) Migrations(component string, files fs.FS) {
	r.consumer.Migrations = append(r.consumer.Migrations, migrate.Set{Component: component, Files: files})
}

// Rebuilds declares that this consumer fills new tables from the topics of a live one,
// which it is to replace. It reads the whole history, and refuses to start if Kafka
// no longer has it, unless it was seeded.
//
// Until "holdfast swap", it applies exactly the events that the live consumer has
// settled, repeats what operators decided there, and sends nothing through the outbox.
// An event's messages are sent by one of the two consumers, never by both.
//
// Both must use one database, and find the same ids in the records.
func (r *Registry) Rebuilds(live string) {
	if live == "" || live == r.Name() {
		r.errs = append(r.errs, errors.New("to rebuild a consumer, name it, and give this one another name"))
	}
	r.consumer.Rebuilds = live
}

func (r *Registry) add(eventType string, handler *spec.Handler) {
	kind := spec.Kind{Type: eventType, Version: handler.Version}
	if r.consumer.Handlers[kind] != nil {
		r.errs = append(r.errs, fmt.Errorf("version %d of %q has two handlers", kind.Version, eventType))
	}
	r.consumer.Handlers[kind] = handler
}

// compile checks the declaration, and returns it in the form that the engine runs.
func (r *Registry) compile() (*spec.Consumer, error) {
	c := r.consumer
	c.Handlers, c.Ignored = maps.Clone(c.Handlers), slices.Clone(c.Ignored)
	errs := append(slices.Clone(r.errs), r.lift(c.Handlers), checkDecoder(&c))
	if c.Name == "" {
		errs = append(errs, errors.New("it needs a name"))
	}
	if c.Rules.Contract == "" || c.Rules.Contract == order.Independent && c.Rules != spec.RulesOf(Independent) {
		errs = append(errs, errors.New("it needs an ordering contract, and Independent takes no options"))
	}
	for _, set := range c.Migrations {
		_, err := set.Steps()
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("consumer %q: %w", c.Name, err)
	}
	return &c, nil
}

// checkDecoder compiles the decoder, and checks that it finds what the order needs.
func checkDecoder(c *spec.Consumer) (err error) {
	if c.Decoder == nil {
		return errors.New("it needs a decoder, such as handlers.JSON{}")
	}
	if decoder, ok := c.Decoder.(interface{ Compile() (event.Decoder, error) }); ok {
		if c.Decoder, err = decoder.Compile(); err != nil {
			return err
		}
	}
	sequence, tells := c.Where("sequence")
	previous, _ := c.Where("previous")
	switch {
	case !tells:
	case c.Rules.Numbered() && sequence == "":
		return fmt.Errorf("the %s contract needs the decoder's Sequence", c.Rules.Contract)
	case c.Rules.Contract == order.Chained && previous == "":
		return errors.New("the chained contract needs the decoder's Previous")
	}
	return nil
}
