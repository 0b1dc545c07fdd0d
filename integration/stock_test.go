package integration

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/history"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestEachStockEventHasItsEffect(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.start()
	const table = `select stock_id, product_id, quantity from stock`

	w.deliver(sample.Created("A", 1), sample.Created("B", 1).With("product_id", "nut"))
	w.expect(table, "A | bolt | 0", "B | nut | 0")

	w.deliver(sample.Increased("A", 2, 10), sample.Decreased("A", 3, 3), sample.Increased("B", 2, math.MaxInt64))
	w.expectStock("A | 7", "B | 9223372036854775807")

	w.deliver(
		sample.Increased("A", 4, 1).With("resulting_quantity", 50),
		sample.Decreased("B", 3, 1).With("resulting_quantity", 0))
	w.expectStock("A | 50", "B | 0")

	w.deliver(sample.Deleted("B", 4), sample.Deleted("A", 5), sample.Created("A", 6).With("product_id", "washer"))
	w.expect(table, "A | washer | 0")
	w.expectUnsettled()
}

func TestAnIdempotencyIDChangesItsStockOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	const id = "idempotency_id"

	// Sent before the start, these share a batch.
	w.send(
		sample.Created("A", 1),
		sample.Increased("A", 2, 10).With(id, "x"),
		sample.Increased("A", 3, 10).With(id, "x"),
		sample.Decreased("A", 4, 1).With(id, "y"),
		sample.Created("B", 1),
		sample.Increased("B", 2, 5).With(id, "x"),
		sample.Increased("B", 3, 1).With(id, "z").With("resulting_quantity", 20))
	first := w.start()
	w.drain()
	w.expectStock("A | 9", "B | 20")
	w.stop(first)

	w.start()
	w.deliver(
		sample.Increased("A", 5, 10).With(id, "x"),   // not the latest id, and from before the restart
		sample.Decreased("A", 6, 1000).With(id, "y"), // would fail, if it changed anything
		sample.Increased("A", 7, 100),
		sample.Increased("B", 4, 1).With(id, "z"))
	w.expectStock("A | 109", "B | 20")

	w.deliver(sample.Increased("A", 8, 10).With(id, "x").With("resulting_quantity", 3))
	w.expectStock("A | 3", "B | 20")
	w.expectUnsettled()
}

func TestImpossibleStockChangesAreParkedAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.send(
		sample.Created("short", 1), sample.Increased("short", 2, 5), sample.Decreased("short", 3, 6), sample.Increased("short", 4, 9),
		sample.Created("huge", 1), sample.Increased("huge", 2, math.MaxInt64), sample.Increased("huge", 3, 1),
		sample.Increased("absent", 1, 1),
		sample.Created("gone", 1), sample.Deleted("gone", 2), sample.Decreased("gone", 3, 1).With("resulting_quantity", 4),
		sample.Created("twice", 1), sample.Increased("twice", 2, 2), sample.Created("twice", 3),
		sample.Created("sound", 1), sample.Increased("sound", 2, 1))
	w.start()
	w.drain()

	w.expect(`select event_id, state, reason, attempts from holdfast.unsettled where detail <> ''`,
		"short3 | parked | failed | 1",
		"short4 | held | predecessor | 0",
		"huge3 | parked | failed | 1",
		"absent1 | parked | failed | 1",
		"gone3 | parked | failed | 1",
		"twice3 | parked | failed | 1")
	w.expect(`select waiting_for from holdfast.unsettled where event_id = 'short4'`, "3")
	w.expectStock("short | 5", "huge | 9223372036854775807", "twice | 2", "sound | 1")
}

func TestAMessyHistoryGivesTheRightTable(t *testing.T) {
	t.Parallel()
	for name, events := range map[string]history.History{
		"keyed":  {Seed: 1, Keys: 500, IdempotencyIDs: true},
		"spread": {Seed: 2, Keys: 200, Zipf: true, Spread: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			events.Count, events.Absolute, events.Deletions = 5000, 0.02, 0.005
			events.Duplicates, events.OutOfOrder = 0.05, 0.05
			w := newWorld(t, stockProjector)
			w.start()
			w.start()
			w.expectMembers(2)

			require.NoError(t, w.broker.ProduceAll(w.ctx(), events.Records(w.topic)))
			w.drain()
			w.expect(`select state, reason, count(*) from holdfast.unsettled group by 1, 2`)
			want := events.Expected()
			w.eventually(func(ctx context.Context) error { return want.Check(ctx, w.pool) })
		})
	}
}
