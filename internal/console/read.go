package console

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/holdfast/holdfast/inbox"
)

// pageSize is known to the page too.
const pageSize = 50

func (c *Console) overview(context.Context, url.Values) (*overview, error) {
	return c.monitor.latest.Load(), nil
}

type eventList struct {
	inbox.Listing
	// Choices are the values that a filter's fields may have.
	Choices map[string][]string `json:"choices"`
}

func (c *Console) events(ctx context.Context, query url.Values) (eventList, error) {
	page, err := pageOf(query)
	if err != nil {
		return eventList{}, err
	}
	listing, err := c.operator.List(ctx, inbox.Filter{
		Consumer: query.Get("consumer"), Key: query.Get("key"), EventID: query.Get("event_id"),
		State: query.Get("state"), Reason: query.Get("reason"), Type: query.Get("type"), Cause: query.Get("cause"),
	}, page)
	return eventList{listing, map[string][]string{"state": inbox.States(), "reason": inbox.Reasons()}}, err
}

func (c *Console) key(ctx context.Context, query url.Values) (inbox.Story, error) {
	return c.operator.Story(ctx, query.Get("consumer"), query.Get("key"))
}

func (c *Console) history(ctx context.Context, query url.Values) ([]inbox.Action, error) {
	page, err := pageOf(query)
	if err != nil {
		return nil, err
	}
	return c.operator.History(ctx, query.Get("consumer"), page)
}

func pageOf(query url.Values) (inbox.Page, error) {
	if !query.Has("offset") {
		return inbox.Page{Limit: pageSize}, nil
	}
	offset, err := strconv.Atoi(query.Get("offset"))
	if err != nil || offset < 0 {
		return inbox.Page{}, badRequest("the offset must be a whole number")
	}
	return inbox.Page{Offset: offset, Limit: pageSize}, nil
}

// shownEvent is an [inbox.StoredEvent] whose bytes are made readable.
type shownEvent struct {
	inbox.Unsettled
	RecordKey content          `json:"record_key"`
	Headers   content          `json:"headers"`
	Value     content          `json:"value"`
	FirstCopy *inbox.FirstCopy `json:"first_copy"`
	// FirstValue is set while a conflict's first copy is unsettled.
	FirstValue *content       `json:"first_value"`
	Advice     []inbox.Advice `json:"advice"`
}

func (c *Console) event(ctx context.Context, query url.Values) (shownEvent, error) {
	e, err := c.operator.Event(ctx, query.Get("id"))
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
