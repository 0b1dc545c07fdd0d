package console

import (
	"context"
	"net/http"
	"net/url"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/unsendable"
)

type outboxState struct {
	outboxdb.Counts
	// Messages are the oldest of the unsendable ones.
	Messages []unsendable.Message `json:"messages"`
}

func (c *Console) outbox(ctx context.Context, _ url.Values) (state outboxState, err error) {
	if state.Counts, err = outboxdb.Count(ctx, c.pool); err == nil {
		state.Messages, err = unsendable.List(ctx, c.pool, unsendable.Filter{}, pageSize)
	}
	return state, err
}

func (c *Console) actOnOutbox(r *http.Request) (inbox.Report, error) {
	req, err := decode[unsendable.Filter](r)
	if err != nil {
		return inbox.Report{}, err
	}
	act := unsendable.Retry
	switch req.Verb {
	case inbox.Retry:
	case inbox.Discard:
		act = unsendable.Discard
	default:
		return inbox.Report{}, badRequest("the outbox has no action %q", req.Verb)
	}
	defer c.changed(req.DryRun)
	done, err := act(r.Context(), c.pool, req.Filter, inbox.Intent{Who: req.Who, Why: req.Why, DryRun: req.DryRun})
	return inbox.Report{DryRun: req.DryRun, Matched: done, Done: done}, err
}
