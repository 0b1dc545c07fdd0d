package integration

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// writes lists, for each of the three consumers, the events that it has appended.
const writes = `
	select 'view', string_agg(event_id, ' ' order by event_id) from approval_history union all
	select 'followup', string_agg(event_id, ' ' order by event_id) from approval_followups union all
	select 'audit', string_agg(event_id, ' ' order by event_id) from approval_audit`

func TestAnApprovalReachesEveryTableOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, approvalView)
	w.start()
	first, second := sample.Approved("A", 1), sample.Approved("A", 2)
	second.OccurredAt = "2027-01-01T08:30:00-05:00" // earlier than the first: clocks don't decide order
	for partition := range int32(partitions) {
		w.sendTo(partition, first.JSON(), second.JSON(), first.JSON())
	}
	w.drain()

	w.expect(`select document_id, approved_revision, approval_ref, approved_at from document_approvals`,
		"A | 20 | AP-A2 | 2027-01-01 13:30:00+00")
	w.expect(`select event_id, document_id, document_sequence, approved_revision from approval_history`,
		"A1 | A | 1 | 10", "A2 | A | 2 | 20")
	w.expect(`select event_id, document_id from approval_followups`, "A1 | A", "A2 | A")
	w.expect(`select event_id, document_id, occurred_at, received_at between now() - interval '1 hour' and now()
		from approval_audit`,
		"A1 | A | 2027-01-02 00:00:00+00 | t", "A2 | A | 2027-01-01 13:30:00+00 | t")
	w.expectUnsettled()

	// The inbox alone kept the doubles out.
	w.expect(`select indexdef from pg_indexes where tablename like 'approval\_%' and indexdef ~ 'UNIQUE.*event_id'`)
}

func TestEachConsumerKeepsItsOwnOrder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, approvalView)
	w.start()

	w.deliver(sample.Approved("B", 1), sample.Approved("A", 2), sample.Approved("B", 2).From("Q"))
	w.expect(writes, "view | B1", "followup | B1", "audit | A2 B1 Q-B2")
	w.expect(`select consumer, event_id, reason from holdfast.unsettled`,
		"approval-view | A2 | predecessor", "approval-view | Q-B2 | foreign_producer",
		"approval-followup | A2 | predecessor", "approval-followup | Q-B2 | foreign_producer")

	w.deliver(sample.Approved("A", 1), sample.Approved("B", 1).With("approved_revision", 99))
	w.expect(writes, "view | A1 A2 B1", "followup | A1 A2 B1", "audit | A1 A2 B1 Q-B2")
	w.expect(`select consumer from holdfast.unsettled where reason = 'conflict'`, w.consumers()...)
}

func TestOneConsumersFailureIsItsOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, approvalView)
	w.env["HOLDFAST_MAX_ATTEMPTS"] = "1"
	w.start()
	w.expect(writes, "view | -", "followup | -", "audit | -")
	w.exec(`alter table approval_followups add check (event_id <> 'A1')`)
	w.exec(`alter table approval_audit add check (event_id <> 'A2')`)

	w.deliver(sample.Approved("A", 1), sample.Approved("A", 2), sample.Approved("A", 3).WithID("last"))
	w.expect(writes, "view | A1 A2 last", "followup | -", "audit | A1 last")
	w.expect(`select consumer, event_id, state from holdfast.unsettled`,
		"approval-followup | A1 | parked", "approval-followup | A2 | held", "approval-followup | last | held",
		"approval-audit | A2 | parked")
}

func TestAConsumerThatStartsLaterReadsEverything(t *testing.T) {
	t.Parallel()
	w := newWorld(t, approvalView)
	w.env["APPROVAL_CONSUMERS"] = "approval-view,approval-audit"
	w.start()
	w.deliver(sample.Approved("A", 1), sample.Approved("A", 2))
	w.expect(`select count(*) from approval_history`, "2")
	require.EqualValues(t, 2, w.lag("approval-followup"))

	w.env["APPROVAL_CONSUMERS"] = "approval-followup"
	w.start()
	w.drain()
	w.expect(writes, "view | A1 A2", "followup | A1 A2", "audit | A1 A2")
}
