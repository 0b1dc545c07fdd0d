package inbox

import (
	"bytes"
	"strings"

	"github.com/holdfast/holdfast/event"
)

// pack is the memory for one lane's next items. Items that lie side by side are cheaper to
// allocate, collect and walk, and those of one lane are let go of together.
type pack struct {
	items []Item
	bytes []byte
}

const (
	packItems = 64
	packBytes = 16 << 10
)

// keep copies an item, and its record: one that shared its fetch's memory would keep all of
// that. expected is about how many more, like it, are to come.
func (p *pack) keep(decoded *Item, expected int) *Item {
	if len(p.items) == 0 {
		p.items = make([]Item, min(expected+1, packItems))
	}
	it := &p.items[0]
	*it, p.items = *decoded, p.items[1:]
	r := &it.record
	if size := len(r.Key) + len(r.Value); size > cap(p.bytes)-len(p.bytes) || p.bytes == nil {
		p.bytes = make([]byte, 0, max(size, min(size*(expected+1), packBytes)))
	}
	r.Key, r.Value, r.Headers = p.clone(r.Key), p.clone(r.Value), nil
	for _, header := range decoded.record.Headers {
		r.Headers = append(r.Headers, event.Header{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)})
	}
	payload := it.envelope.Payload
	if at := bytes.Index(r.Value, payload); at >= 0 {
		it.envelope.Payload = r.Value[at : at+len(payload) : at+len(payload)]
	} else {
		it.envelope.Payload, it.size = bytes.Clone(payload), it.size+int32(len(payload))
	}
	return it
}

// clone keeps nil apart from empty, as a tombstone needs.
func (p *pack) clone(data []byte) []byte {
	if data == nil {
		return nil
	}
	from := len(p.bytes)
	p.bytes = append(p.bytes, data...)
	return p.bytes[from:len(p.bytes):len(p.bytes)]
}
