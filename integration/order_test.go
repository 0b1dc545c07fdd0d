package integration

import (
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestAnEarlyEventIsHeldUntilItsPredecessorSettles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	first := w.start()

	// In any order but their own, the decrease fails or the total differs.
	w.sendTo(1, sample.Created("B", 1).JSON(), sample.Decreased("A", 3, 4).JSON(), sample.Increased("B", 2, 1).JSON())
	w.drain()
	w.expectStock("B | 1")
	w.expect(`select consumer, event_id, key, sequence, producer, state, reason, waiting_for, attempts,
			topic, partition, "offset", detail <> '', received_at between now() - interval '1 hour' and now()
		from holdfast.unsettled`,
		"stock-projector | A3 | A | 3 | P | held | predecessor | 1 | 0 | "+w.topic+" | 1 | 1 | t | t")

	w.stop(first)
	w.start()
	w.deliver(sample.Created("A", 1))
	w.expectStock("A | 0", "B | 1")
	w.expect(`select event_id, state, waiting_for from holdfast.unsettled`, "A3 | held | 2")

	w.deliver(sample.Increased("A", 2, 1).With("resulting_quantity", 10))
	w.expectStock("A | 6", "B | 1")
	w.expectUnsettled()
}

func TestOrderHoldsAcrossPartitionsAndTopics(t *testing.T) {
	t.Parallel()
	w := newWorld(t, approvalView)
	older, newer := w.topic, w.topic+".newer"
	w.createTopic(newer)
	w.env["KAFKA_TOPICS"] = older + "," + newer
	w.env["APPROVAL_CONSUMERS"] = "approval-view"
	w.start()
	w.start()
	w.expectMembers(2)
	w.exec(`alter table approval_history add column written bigint generated always as identity`)

	for sequence := 6; sequence >= 1; sequence-- {
		w.topic = []string{older, newer}[sequence%2]
		w.sendTo(int32(sequence%partitions), sample.Approved("A", sequence).JSON())
	}
	w.drain()
	w.expect(`select string_agg(event_id, ' ' order by written) from approval_history`, "A1 A2 A3 A4 A5 A6")
	w.expectUnsettled()
}

func TestAKeyBelongsToTheProducerOfItsFirstSettledEvent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	w.start()

	// Nobody owns A yet, so both number 2s wait, and neither takes the other's number.
	w.deliver(sample.Increased("A", 2, 500).From("Q"), sample.Increased("A", 2, 1))
	w.expectUnsettled("Q-A2 | held | predecessor", "A2 | held | predecessor")

	w.deliver(sample.Created("A", 1))
	w.expectStock("A | 1")
	w.expectUnsettled("Q-A2 | parked | foreign_producer")

	w.deliver(sample.Increased("A", 3, 700).From("Q"), sample.Increased("A", 3, 10), sample.Created("B", 1).From("Q"))
	w.expectStock("A | 11", "B | 0")
	w.expect(`select event_id, producer, state, reason from holdfast.unsettled`,
		"Q-A2 | Q | parked | foreign_producer", "Q-A3 | Q | parked | foreign_producer")
}
