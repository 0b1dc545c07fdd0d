package integration

import (
	"encoding/json"
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestCopiesHaveOneEffectAndOneRow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	applied, held, failed := sample.Increased("A", 2, 5), sample.Increased("A", 4, 100), sample.Decreased("B", 1, 1)
	sendCopies := func() {
		for partition := range int32(partitions) {
			w.sendTo(partition, applied.JSON(), held.JSON(), failed.JSON(), applied.JSON(), held.JSON())
		}
		w.drain()
		w.expectStock("A | 5")
		w.expectUnsettled("A4 | held | predecessor", "B1 | parked | failed")
	}
	w.send(sample.Created("A", 1))

	first := w.start()
	sendCopies()
	w.stop(first)
	w.start()
	sendCopies()

	w.deliver(sample.Increased("A", 3, 1), held)
	w.expectStock("A | 106")
	w.expect(`select event_id, attempts from holdfast.unsettled`, "B1 | 1")
}

func TestAnotherSpellingIsStillADuplicate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.start()
	original := sample.Increased("7", 2, 3)
	w.deliver(sample.Created("7", 1), original)

	w.sendTo(0,
		append([]byte("\xEF\xBB\xBF"), original.JSON()...),
		append([]byte{0, 0, 0, 0, 42}, original.JSON()...),
		original.With("count", json.RawMessage("3.0")).JSON(),
		[]byte(`{ "payload": {"stock_sequence": 2, "stock_id": "\u0037", "count": 3, "producer_id": "P"},
			"eventType": "stock.increased", "eventId": "72", "occurredAt": 1798848000000,
			"received_at": "2020-01-01T00:00:00Z", "extra": [1, 2] }`))
	w.drain()
	w.expectStock("7 | 3")
	w.expectUnsettled()
}

func TestAKnownIDWithOtherContentIsAConflict(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.start()
	const big = 1 << 53 // big and big + 1 are one float64
	w.deliver(sample.Created("A", 1), sample.Increased("A", 2, big), sample.Created("B", 1), sample.Increased("B", 3, 1))

	w.deliver(
		sample.Increased("A", 2, big+1), sample.Increased("A", 2, big+1),
		sample.Decreased("A", 2, big),
		sample.Increased("B", 3, 500))
	w.expectUnsettled(
		"A2 | parked | conflict", "A2 | parked | conflict",
		"B3 | held | predecessor", "B3 | parked | conflict")

	// The first copies stand, and both keys go on.
	w.deliver(sample.Decreased("A", 3, big), sample.Increased("B", 2, 10), sample.Increased("A", 2, big+1))
	w.expectStock("A | 0", "B | 11")
	w.expectUnsettled("A2 | parked | conflict", "A2 | parked | conflict", "B3 | parked | conflict")
}

func TestANewIDCannotTakeAUsedNumber(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.start()
	w.deliver(sample.Created("A", 1), sample.Increased("A", 2, 1), sample.Increased("A", 4, 10))

	rivals := []sample.Event{sample.Increased("A", 2, 500).WithID("passed"), sample.Increased("A", 4, 700).WithID("claimed")}
	w.deliver(rivals...)
	w.expectUnsettled("A4 | held | predecessor", "passed | parked | sequence_taken", "claimed | parked | sequence_taken")

	w.deliver(append(rivals, sample.Increased("A", 3, 100), sample.Increased("A", 5, 1000))...)
	w.expectStock("A | 1111")
	w.expectUnsettled("passed | parked | sequence_taken", "claimed | parked | sequence_taken")
}

func TestANumberPastTheRetentionIsStale(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.start(process.Env{"HOLDFAST_INBOX_RETENTION": "1s"})
	events := []sample.Event{sample.Created("A", 1), sample.Increased("A", 2, 5), sample.Increased("A", 4, 100)}
	w.deliver(events...)
	// Nothing public tells when records have expired, so this one wait looks inside.
	w.expect(`select from holdfast.inbox where sequence <= 2`)

	w.deliver(events...)
	w.expectStock("A | 5")
	w.expectUnsettled("A4 | held | predecessor")

	w.deliver(sample.Increased("A", 3, 1))
	w.expectStock("A | 106")
	w.expectUnsettled()
}
