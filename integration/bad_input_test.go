package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestAnEventWithNoHandlerKeepsItsPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	first := w.start()
	w.deliver(
		sample.Created("A", 1), sample.Increased("A", 2, 500).WithType("stock.increase"), sample.Increased("A", 3, 1),
		sample.Created("B", 1), sample.Increased("B", 2, 500).WithVersion(2), sample.Increased("B", 3, 1))
	w.expectUnsettled(
		"A2 | parked | unknown_type", "A3 | held | predecessor",
		"B2 | parked | unknown_version", "B3 | held | predecessor")
	w.expectDetail("A2", "stock.increase")
	w.expectStock("A | 0", "B | 0")

	// An instance that has a rule for the type takes the event up by itself.
	w.stop(first)
	w.start(process.Env{"HOLDFAST_IGNORE_TYPES": "stock.increase"})
	w.expectStock("A | 1", "B | 0")
	w.expectUnsettled("B2 | parked | unknown_version", "B3 | held | predecessor")
}

func TestIgnoredTypesAndTombstonesArePassedOver(t *testing.T) {
	t.Parallel()
	for name, types := range map[string]string{"named": "stock.audited,stock.moved", "all": "*"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, stockProjector)
			w.start(process.Env{"HOLDFAST_IGNORE_TYPES": types})
			w.sendTo(0, nil)
			w.deliver(
				sample.Created("A", 1),
				sample.Increased("A", 3, 500).WithType("stock.moved"),
				sample.Increased("A", 4, 1))
			w.expectStock("A | 0")

			w.deliver(sample.Increased("A", 2, 500).WithType("stock.audited"))
			w.expectStock("A | 1")
			w.expectUnsettled()
		})
	}
}

func TestAPayloadThatDoesNotFitIsInvalid(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.start()
	var want []string
	for _, e := range []sample.Event{
		sample.Increased("zero", 2, 0),
		sample.Decreased("negative", 2, -1),
		sample.Increased("text", 2, 1).With("count", "many"),
		sample.Increased("fraction", 2, 1).With("count", 1.5),
		sample.Increased("missing", 2, 1).Without("count"),
	} {
		w.send(sample.Created(e.Key, 1), e, sample.Increased(e.Key, 3, 1))
		want = append(want, e.ID+" | parked | invalid", e.Key+"3 | held | predecessor")
	}
	w.deliver(sample.Created("nameless", 1).Without("product_id"))

	w.expectUnsettled(append(want, "nameless1 | parked | invalid")...)
	w.expect(`select event_id from holdfast.unsettled where reason = 'invalid' and detail !~ 'count|product_id'`)
	w.expect(`select count(*), sum(quantity) from stock`, "5 | 0")
}

func TestUnusableRecordsAreParkedAndTheirNumberStaysOwed(t *testing.T) {
	t.Parallel()
	second := sample.Increased("A", 2, 500)
	long := strings.Repeat("x", 1025)
	for reason, values := range map[string][][]byte{
		"malformed": {
			[]byte("not JSON"),
			[]byte("not JSON"), // each record gets a row, however alike
			[]byte("\x00\xff\xfe"),
			[]byte("[]"),
			second.JSON()[:60],
			second.WithID("").JSON(),
			second.Without("stock_id").JSON(),
			second.With("stock_id", "A\x00").JSON(),
			second.Without("stock_sequence").JSON(),
			second.With("stock_sequence", 2.5).JSON(),
			second.With("stock_sequence", "two").JSON(),
		},
		"too_large": {
			second.WithID(long).JSON(),
			second.With("stock_id", long).JSON(),
			second.With("producer_id", long).JSON(),
			second.With("nested", json.RawMessage(strings.Repeat("[", 201)+strings.Repeat("]", 201))).JSON(),
			second.With("padding", strings.Repeat("x", 8<<20)).JSON(),
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, stockProjector)
			w.sendTo(0, values...)
			w.sendTo(0, sample.Created("A", 1).JSON(), sample.Increased("A", 3, 1).JSON())
			w.start()
			w.drain()

			var want []string
			for offset := range values {
				want = append(want, fmt.Sprintf("%d | parked | %s", offset, reason))
			}
			const parked = `select "offset", state, reason from holdfast.unsettled where detail <> '' and state <> 'held'`
			w.expect(parked, want...)
			w.expect(`select event_id, waiting_for from holdfast.unsettled where state = 'held'`, "A3 | 2")

			w.deliver(sample.Increased("A", 2, 10))
			w.expectStock("A | 11")
			w.expect(parked, want...)
		})
	}
}
