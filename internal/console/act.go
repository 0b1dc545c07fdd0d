package console

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/holdfast/holdfast/inbox"
)

const maxRequestSize = 64 << 10

// request is an action, as the page asks for it.
type request[Filter any] struct {
	// Verb may also be pause or resume.
	Verb   inbox.Verb `json:"verb"`
	Filter Filter     `json:"filter"`
	Force  bool       `json:"force"`
	Who    string     `json:"who"`
	Why    string     `json:"why"`
	DryRun bool       `json:"dry_run"`
}

func decode[Filter any](r *http.Request) (req request[Filter], err error) {
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxRequestSize))
	decoder.DisallowUnknownFields() // a misspelt criterion would widen the action
	if err := decoder.Decode(&req); err != nil {
		return req, badRequest("%v", err)
	}
	if strings.ContainsRune(req.Who+req.Why, 0) {
		return req, badRequest("who and why must be text")
	}
	return req, nil
}

func (c *Console) act(r *http.Request) (inbox.Report, error) {
	req, err := decode[inbox.Filter](r)
	if err != nil {
		return inbox.Report{}, err
	}
	defer c.changed(req.DryRun)
	ctx, intent := r.Context(), inbox.Intent{Who: req.Who, Why: req.Why, DryRun: req.DryRun}
	switch req.Verb {
	case "pause":
		return c.operator.Pause(ctx, req.Filter.Consumer, intent)
	case "resume":
		return c.operator.Resume(ctx, req.Filter.Consumer, intent)
	default:
		return c.operator.Act(ctx, inbox.Request{Verb: req.Verb, Filter: req.Filter, Force: req.Force, Intent: intent})
	}
}

// changed brings the overview up to date after an action.
func (c *Console) changed(dryRun bool) {
	if !dryRun {
		c.monitor.nudge()
	}
}
