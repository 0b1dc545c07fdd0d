package history

import (
	"strconv"
	"time"

	"github.com/google/uuid"
)

// The types of stock event.
const (
	Created   = "stock.created"
	Increased = "stock.increased"
	Decreased = "stock.decreased"
	Deleted   = "stock.deleted"
)

// Event is one fact about a stock.
type Event struct {
	ID         uuid.UUID
	Type       string
	OccurredAt time.Time
	StockID    string
	Sequence   int64

	ProductID     string // of a creation
	Count         int64  // of a change
	Resulting     *int64 // of a change, optional
	IdempotencyID string // of a change, optional
}

// JSON returns the event in the default envelope. It is written by hand so that producing millions
// stays cheap; no generated string needs escaping.
func (e Event) JSON() []byte {
	b := append(make([]byte, 0, 288), `{"event_id":"`...)
	b = append(append(b, e.ID.String()...), '"')
	b = appendText(b, "event_type", e.Type)
	b = append(b, `,"schema_version":1,"occurred_at":"`...)
	b = e.OccurredAt.AppendFormat(b, time.RFC3339Nano)
	b = append(b, `","payload":{"producer_id":"stock-service"`...)
	b = appendText(b, "stock_id", e.StockID)
	b = appendNumber(b, "stock_sequence", e.Sequence)
	if e.ProductID != "" {
		b = appendText(b, "product_id", e.ProductID)
	}
	if e.Count != 0 {
		b = appendNumber(b, "count", e.Count)
	}
	if e.Resulting != nil {
		b = appendNumber(b, "resulting_quantity", *e.Resulting)
	}
	if e.IdempotencyID != "" {
		b = appendText(b, "idempotency_id", e.IdempotencyID)
	}
	return append(b, "}}"...)
}

func appendName(b []byte, name string) []byte {
	return append(append(append(b, `,"`...), name...), `":`...)
}

func appendText(b []byte, name, value string) []byte {
	return append(append(append(appendName(b, name), '"'), value...), '"')
}

func appendNumber(b []byte, name string, value int64) []byte {
	return strconv.AppendInt(appendName(b, name), value, 10)
}
