package handlers

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/spec"
)

// Gap is a run of numbers that held events are waiting for.
type Gap struct {
	// Key is empty unless the order's scope is the key.
	Key      string
	Producer string
	// First and Last are both missing. Under Chained, not all numbers between them need exist.
	First, Last int64
}

// FetchMissing has the consumer ask for the events of a gap that is older than after,
// and again whenever its age has doubled, but at least hourly. The records that fetch
// returns go through the inbox like any others, so it may return too few or too many.
//
// It is called outside any transaction, one gap at a time, under the handler timeout. All
// the old gaps of a key are asked for together.
// Only Contiguous and Chained have gaps.
func (r *Registry) FetchMissing(after time.Duration, fetch func(context.Context, Gap) ([]event.Record, error)) {
	if c := r.consumer.Rules.Contract; after <= 0 || c != order.Contiguous && c != order.Chained {
		r.errs = append(r.errs, errors.New("FetchMissing needs a delay above zero, and the Contiguous or Chained contract"))
	}
	r.consumer.FetchAfter = after
	r.consumer.Fetch = func(ctx context.Context, gap spec.Gap) ([]event.Record, error) { return fetch(ctx, Gap(gap)) }
}
