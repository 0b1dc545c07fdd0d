package console

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/inspect"
)

// pageSize is known to the page too.
const pageSize = 50

func (c *Console) overview(context.Context, url.Values) (*overview, error) {
	return c.monitor.latest.Load(), nil
}

type eventList struct {
	inspect.Listing
	// Choices are the values that a filter's fields may have.
	Choices map[string][]string `json:"choices"`
}

func (c *Console) events(ctx context.Context, query url.Values) (eventList, error) {
	page, err := pageOf(query)
	if err != nil {
		return eventList{}, err
	}
	listing, err := c.views.List(ctx, inbox.Filter{
		Consumer: query.Get("consumer"), Key: query.Get("key"), EventID: query.Get("event_id"),
		State: query.Get("state"), Reason: query.Get("reason"), Type: query.Get("type"), Cause: query.Get("cause"),
	}, page)
	return eventList{listing, map[string][]string{"state": inboxdb.States(), "reason": inboxdb.Reasons()}}, err
}

func (c *Console) key(ctx context.Context, query url.Values) (inspect.Story, error) {
	return c.views.Story(ctx, query.Get("consumer"), query.Get("key"))
}

func (c *Console) history(ctx context.Context, query url.Values) ([]inspect.Action, error) {
	page, err := pageOf(query)
	if err != nil {
		return nil, err
	}
	return c.views.History(ctx, query.Get("consumer"), page)
}

func pageOf(query url.Values) (inspect.Page, error) {
	if !query.Has("offset") {
		return inspect.Page{Limit: pageSize}, nil
	}
	offset, err := strconv.Atoi(query.Get("offset"))
	if err != nil || offset < 0 {
		return inspect.Page{}, badRequest("the offset must be a whole number")
	}
	return inspect.Page{Offset: offset, Limit: pageSize}, nil
}

// shownEvent is an [inspect.StoredEvent] whose bytes are made readable.
type shownEvent struct {
	inspect.Unsettled
	RecordKey content            `json:"record_key"`
	Headers   content            `json:"headers"`
	Value     content            `json:"value"`
	FirstCopy *inspect.FirstCopy `json:"first_copy"`
	// FirstValue is set while a conflict's first copy is unsettled.
	FirstValue *content         `json:"first_value"`
	Advice     []inspect.Advice `json:"advice"`
}

func (c *Console) event(ctx context.Context, query url.Values) (shownEvent, error) {
	e, err := c.views.Event(ctx, query.Get("id"))
	if err != nil {
		return shownEvent{}, err
	}
	var headers []byte
	for _, header := range e.Headers {
		headers = fmt.Appendf(headers, "%s: %s\n", header.Key, header.Value)
	}
	shown := shownEvent{
		Unsettled: e.Unsettled, FirstCopy: e.FirstCopy, Advice: e.Advice,
		RecordKey: plain(e.RecordKey), Headers: plain(headers), Value: indented(e.Value),
	}
	if first := e.FirstCopy; first != nil && first.Value != nil {
		shown.FirstValue, first.Value = new(indented(first.Value)), nil
	}
	return shown, nil
}
