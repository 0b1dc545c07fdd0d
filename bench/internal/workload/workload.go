// Package workload says what is on a benchmark's topics, and what must come of it.
package workload

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/history"
)

// Workload is a topic's content, at any size.
type Workload struct {
	// History gives the shape. Its Count is set by Sized.
	History history.History
	// Scale is the length, as a multiple of the benchmark's size. Zero means 1.
	Scale float64

	Failing   float64 // share of changes that take more than the stock has
	Padding   int     // bytes added to each payload
	Approvals bool    // each event is an approval of the document that has the stock's id
}

// Scaled returns the workload, cut short or continued to a multiple of its length.
func (w Workload) Scaled(factor float64) Workload {
	w.Scale = cmp.Or(w.Scale, 1) * factor
	return w
}

// Sized fixes the number of events, for a benchmark of the given size. There is at least one.
func (w Workload) Sized(events int) Workload {
	w.History.Count = max(1, int(cmp.Or(w.Scale, 1)*float64(events)))
	w.Scale = 0
	return w
}

// Records yields the topic's records.
func (w Workload) Records(topic string) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		noise := rand.NewChaCha8([32]byte{})
		for e := range w.History.Deliveries() {
			if !yield(&kgo.Record{Topic: topic, Key: []byte(e.StockID), Value: w.value(e, noise)}) {
				return
			}
		}
	}
}

func (w Workload) value(e history.Event, noise *rand.ChaCha8) []byte {
	switch {
	case w.Approvals:
		return fmt.Appendf(nil, `{"event_id":"%s","event_type":"document.approved","schema_version":1,`+
			`"occurred_at":"2027-01-02T09:00:00+09:00","payload":{"producer_id":"documents","document_id":%q,`+
			`"document_sequence":%[3]d,"approved_revision":%[3]d,"approval_ref":"AP-%[3]d"}}`, e.ID, e.StockID, e.Sequence)
	case w.fails(e):
		e.Type, e.Count = history.Decreased, 1<<50
	case w.Padding > 0:
		// Random text, so that compression doesn't make the record small again.
		note := make([]byte, base64.StdEncoding.DecodedLen(w.Padding))
		_, _ = noise.Read(note) // never fails
		open := bytes.TrimSuffix(e.JSON(), []byte("}}"))
		return slices.Concat(open, []byte(`,"note":"`), base64.StdEncoding.AppendEncode(nil, note), []byte(`"}}`))
	}
	return e.JSON()
}

// fails draws on the event's random id, so that the topic and the expected outcome agree.
func (w Workload) fails(e history.Event) bool {
	return e.Count != 0 && float64(binary.BigEndian.Uint32(e.ID[:])) < w.Failing*(1<<32)
}
