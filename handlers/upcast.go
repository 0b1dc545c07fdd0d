package handlers

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/spec"
)

// upcaster returns an event's payload at the next version.
type upcaster func(*event.Envelope) ([]byte, error)

// Upcast lifts one version of an event type to the next. Upcasters chain until a
// version has a handler. An error parks the event as invalid. Duplicates are told
// by the content as it was produced, before any upcasting.
func Upcast[Old, New any](r *Registry, eventType string, from int, lift func(Old) (New, error)) {
	kind := spec.Kind{Type: eventType, Version: from}
	if r.upcasters[kind] != nil {
		r.errs = append(r.errs, fmt.Errorf("version %d of %q has two upcasters", from, eventType))
	}
	r.upcasters[kind] = func(envelope *event.Envelope) ([]byte, error) {
		var old Old
		if err := envelope.UnmarshalPayload(&old); err != nil {
			return nil, err
		}
		lifted, err := lift(old)
		if err != nil {
			return nil, err
		}
		return json.Marshal(lifted, json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true))
	}
}

// lift adds a handler for each version that has an upcaster.
func (r *Registry) lift(handlers map[spec.Kind]*spec.Handler) error {
	var errs []error
	newestFirst := slices.SortedFunc(maps.Keys(r.upcasters), func(a, b spec.Kind) int { return b.Version - a.Version })
	for _, kind := range newestFirst {
		next, upcast := handlers[spec.Kind{Type: kind.Type, Version: kind.Version + 1}], r.upcasters[kind]
		if next == nil || handlers[kind] != nil {
			errs = append(errs, fmt.Errorf("the upcaster for version %d of %q needs that version to have no handler, and the next to have a handler or an upcaster", kind.Version, kind.Type))
			continue
		}
		lifted := *next
		lifted.Bind = func(envelope *event.Envelope) (spec.Call, error) {
			payload, err := upcast(envelope)
			if err != nil {
				return nil, fmt.Errorf("upcasting version %d: %w", kind.Version, err)
			}
			return next.Bind(&event.Envelope{Payload: payload})
		}
		handlers[kind] = &lifted
	}
	return errors.Join(errs...)
}
