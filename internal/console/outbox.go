package console

import (
	"context"
	"net/http"
	"net/url"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/outbox"
)

type outboxState struct {
	outbox.Counts
	// Messages are the oldest of the unsendable ones.
	Messages []outbox.Unsendable `json:"messages"`
}

func (c *Console) outbox(ctx context.Context, _ url.Values) (state outboxState, err error) {
	if state.Counts, err = outbox.Count(ctx, c.pool); err == nil {
		state.Messages, err = outbox.List(ctx, c.pool, outbox.Filter{}, pageSize)
	}
	return state, err
}

func (c *Console) actOnOutbox(r *http.Request) (inbox.Report, error) {
	req, err := decode[outbox.Filter](r)
	if err != nil {
		return inbox.Report{}, err
	}
	act := outbox.Retry
	switch req.Verb {
	case inbox.Retry:
	case inbox.Discard:
		act = outbox.Discard
	default:
		return inbox.Report{}, badRequest("the outbox has no action %q", req.Verb)
	}
	defer c.changed(req.DryRun)
	done, err := act(r.Context(), c.pool, req.Filter, outbox.Intent{Who: req.Who, Why: req.Why, DryRun: req.DryRun})
	return inbox.Report{DryRun: req.DryRun, Matched: done, Done: done}, err
}
