package inbox

// Items leave the processor's cache while they wait for their batch. Met one by one,
// their misses cost more than a fold; read together, just ahead of their use, they overlap.

const readAhead = 32

// warmTurns reads ahead what the next items' handlers need.
func (b *batch) warmTurns() {
	if b.turn%readAhead != 0 {
		return
	}
	items := b.items[b.turn:min(b.turn+readAhead, len(b.items))]
	for i, it := range items {
		b.sink += len(it.failures) + len(it.envelope.ID) + len(it.envelope.Key) + len(it.envelope.Payload) + len(it.record.Headers)
		if s := b.entries[b.turn+i].stream; s != nil {
			b.sink += int(s.Position) + len(s.Lines) + s.window
		}
	}
	for _, it := range items {
		if payload := it.envelope.Payload; len(payload) > 0 {
			b.sink += int(payload[0] + payload[len(payload)/2] + payload[len(payload)-1])
		}
	}
}

// warmClaims reads ahead what the next inbox rows need.
func (b *batch) warmClaims(rows []claimRow, next int) {
	if next%readAhead != 0 {
		return
	}
	for _, row := range rows[next:min(next+readAhead, len(rows))] {
		it := b.items[row.item]
		b.sink += int(it.stream[0]) + it.receivedAt.Nanosecond() + int(it.record.Offset)
	}
}
