package inspect

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/order"
)

// Unsettled is a row of the view holdfast.unsettled, without its bytes.
type Unsettled struct {
	// ID names this row. An event id doesn't: a conflict shares one, and a
	// malformed record may have none.
	ID string `json:"id"`
	// Revision changes whenever the row does.
	Revision   string     `json:"revision"`
	Consumer   string     `json:"consumer"`
	EventID    string     `json:"event_id"`
	Type       string     `json:"type"`
	Version    int        `json:"version"`
	Key        string     `json:"key"`
	Sequence   *int64     `json:"sequence"`
	Producer   string     `json:"producer"`
	State      string     `json:"state"`
	Reason     string     `json:"reason"`
	Detail     string     `json:"detail"`
	WaitingFor *int64     `json:"waiting_for"`
	Attempts   int        `json:"attempts"`
	RetryAt    *time.Time `json:"retry_at"`
	// Request is an operator's wish that no instance has carried out yet: skip, recall or force.
	Request string `json:"request"`
	// InLine says that the event has a place in its key's order. Otherwise its key goes on.
	InLine     bool      `json:"in_line"`
	Topic      string    `json:"topic"`
	Partition  int32     `json:"partition"`
	Offset     int64     `json:"offset"`
	ReceivedAt time.Time `json:"received_at"`
}

// Page is a part of a list. A Limit of 0 is 100.
type Page struct{ Offset, Limit int }

func (p Page) clause() string {
	return fmt.Sprintf(" offset %d limit %d", max(p.Offset, 0), cmp.Or(max(p.Limit, 0), 100))
}

// Listing is a page of events, and how many there are on all pages.
type Listing struct {
	Events []Unsettled `json:"events"`
	Total  int64       `json:"total"`
}

// List returns the events that the filter picks, by consumer, key and place in the order.
func (v *Views) List(ctx context.Context, f inbox.Filter, page Page) (Listing, error) {
	where, args, err := inboxdb.Filter(f).Where(ctx, v.pool)
	if err != nil {
		return Listing{}, err
	}
	return v.list(ctx, where, `p.consumer, p.key collate "C", p.sequence, p.turn, p.id`, page, args...)
}

func (v *Views) list(ctx context.Context, where, sorted string, page Page, args ...any) (l Listing, err error) {
	// The page is cut first, because the view works out each held event's detail.
	l.Events, err = inboxdb.SelectAll[Unsettled](ctx, v.pool, `
		select u.id::text, p.revision, u.consumer, coalesce(u.event_id, ''), coalesce(u.type, ''), u.version,
		       coalesce(u.key, ''), u.sequence, coalesce(u.producer, ''), u.state, u.reason, coalesce(u.detail, ''),
		       u.waiting_for, u.attempts, u.retry_at, coalesce(u.request, ''), p.turn is not null,
		       u.topic, u.partition, u."offset", u.received_at
		from (select id, xmin::text as revision, consumer, key, sequence, turn
		      from holdfast.pending p where `+where+` order by `+sorted+page.clause()+`) p,
		lateral (select * from holdfast.unsettled where id = p.id limit 1) u
		order by `+sorted, args...)
	if err == nil {
		err = v.pool.QueryRow(ctx, `select count(*) from holdfast.pending p where `+where, args...).Scan(&l.Total)
	}
	return l, err
}

// StoredEvent is an unsettled event with its original bytes.
type StoredEvent struct {
	Unsettled
	RecordKey []byte         `json:"record_key"`
	Headers   []event.Header `json:"headers"`
	Value     []byte         `json:"value"`
	// FirstCopy is set for a conflict.
	FirstCopy *FirstCopy `json:"first_copy"`
	Advice    []Advice   `json:"advice"`
}

// FirstCopy is what the inbox knows of the content that has a conflict's event id.
type FirstCopy struct {
	// State is settled, discarded, or that of an unsettled event.
	State      string    `json:"state"`
	Sequence   *int64    `json:"sequence"`
	Topic      string    `json:"topic"`
	Partition  int32     `json:"partition"`
	Offset     int64     `json:"offset"`
	ReceivedAt time.Time `json:"received_at"`
	// Value is kept only while the first copy is unsettled. Kafka may still have it.
	Value []byte `json:"value"`
}

// Event returns the event with that [Unsettled.ID], or [inbox.ErrNotFound].
func (v *Views) Event(ctx context.Context, id string) (StoredEvent, error) {
	if id == "" {
		return StoredEvent{}, fmt.Errorf("%w: name an event", inbox.ErrBadRequest)
	}
	found, err := v.List(ctx, inbox.Filter{ID: id}, Page{})
	if err != nil {
		return StoredEvent{}, err
	}
	records, err := inboxdb.SelectAll[struct {
		Key, Value []byte
		Headers    [][]byte
	}](ctx, v.pool, `select record_key, value, headers from holdfast.pending where id = $1`, id)
	if err != nil {
		return StoredEvent{}, err
	}
	if len(found.Events) == 0 || len(records) == 0 {
		return StoredEvent{}, fmt.Errorf("%w: no unsettled event has the id %s; it may have settled", inbox.ErrNotFound, id)
	}
	e := StoredEvent{Unsettled: found.Events[0], RecordKey: records[0].Key, Value: records[0].Value}
	for headers := records[0].Headers; len(headers) >= 2; headers = headers[2:] {
		e.Headers = append(e.Headers, event.Header{Key: string(headers[0]), Value: headers[1]})
	}
	e.Advice = e.advice()
	if order.Reason(e.Reason) != order.Conflict {
		return e, nil
	}
	first, err := inboxdb.SelectAll[FirstCopy](ctx, v.pool, `
		select case when i.fingerprint is null then 'discarded' else coalesce(f.state, 'settled') end,
		       i.sequence, i.topic, i.partition, i."offset", i.received_at, f.value
		from holdfast.pending p join holdfast.inbox i on i.id = p.line left join holdfast.pending f on f.id = i.id
		where p.id = $1`, id)
	if len(first) > 0 {
		e.FirstCopy = &first[0]
	}
	return e, err
}
