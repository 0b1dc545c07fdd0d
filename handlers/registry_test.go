package handlers_test

import (
	"context"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/internal/spec"
)

func TestMistakesInADeclarationAreNamed(t *testing.T) {
	nothing := func(context.Context, *handlers.Tx, handlers.Event[struct{}]) error { return nil }
	same := func(payload struct{}) (struct{}, error) { return payload, nil }
	with := func(fill func(*handlers.Registry)) *handlers.Registry {
		r := handlers.New("c", handlers.Arrival, handlers.JSON{})
		handlers.On(r, "t", 3, nothing)
		fill(r)
		return r
	}
	for want, r := range map[string]*handlers.Registry{
		"needs a name":                 handlers.New("", handlers.Arrival, handlers.JSON{}),
		"needs a decoder":              handlers.New("c", handlers.Arrival, nil),
		"needs an ordering contract":   handlers.New("c", handlers.Order{}, handlers.JSON{}),
		"Independent takes no options": handlers.New("c", handlers.Independent.WholeFeed(), handlers.JSON{}),
		"decoder's Sequence":           handlers.New("c", handlers.Contiguous, handlers.JSON{}),
		"decoder's Previous":           handlers.New("c", handlers.Chained, handlers.JSON{Sequence: "n"}),
		"two handlers":                 with(func(r *handlers.Registry) { handlers.On(r, "t", 3, nothing) }),
		"upcaster for version 1":       with(func(r *handlers.Registry) { handlers.Upcast(r, "t", 1, same) }),
		"must be structs":              with(func(r *handlers.Registry) { handlers.NewTable[int](r, "t", "k") }),
		"needs a number of its own":    with(func(r *handlers.Registry) { r.Migrations("m", fstest.MapFS{"tables.sql": {}}) }),
	} {
		_, err := spec.Of(r)
		assert.ErrorContains(t, err, want)
	}
}
