package integration

import (
	"testing"

	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// failingView prepares the approval-view consumer with a check on its history. Both of the handler's
// writes must go when the check refuses one.
func failingView(t *testing.T, check string, settings process.Env) (*world, *process.Process) {
	t.Helper()
	w := newWorld(t, approvalView)
	w.env["APPROVAL_CONSUMERS"] = "approval-view"
	instance := w.start(settings)
	w.expect(`select from approval_history`)
	w.exec(`alter table approval_history add constraint trouble check (` + check + `)`)
	w.deliver(sample.Approved("A", 1), sample.Approved("A", 2), sample.Approved("B", 1), sample.Approved("B", 2))
	w.expect(`select event_id from approval_history`, "B1", "B2")
	w.expect(`select document_id from document_approvals`, "B")
	return w, instance
}

func TestAFailedEventIsRetriedAndBlocksOnlyItsKey(t *testing.T) {
	t.Parallel()
	w, _ := failingView(t, `event_id <> 'A1'`, process.Env{"HOLDFAST_MAX_ATTEMPTS": "1000"})
	w.expect(`select event_id, state, reason, attempts > 1 from holdfast.unsettled`,
		"A1 | retrying | failed | t", "A2 | held | predecessor | f")
	w.expect(`select waiting_for from holdfast.unsettled where event_id = 'A2'`, "1")
	w.expectDetail("A1", "trouble")

	w.exec(`alter table approval_history drop constraint trouble`)
	w.expectUnsettled()
	w.expect(`select event_id from approval_history`, "A1", "A2", "B1", "B2")
	w.expect(`select document_id, approved_revision from document_approvals`, "A | 20", "B | 20")
}

func TestAnEventIsParkedWhenItsAttemptsAreUsedUp(t *testing.T) {
	t.Parallel()
	w, _ := failingView(t, `event_id <> 'A1'`, process.Env{"HOLDFAST_MAX_ATTEMPTS": "3"})
	w.expect(`select event_id, state, reason, attempts from holdfast.unsettled`,
		"A1 | parked | failed | 3", "A2 | held | predecessor | 0")
}

func TestADataErrorIsPermanent(t *testing.T) {
	t.Parallel()
	w, _ := failingView(t, `1 / (event_id <> 'A1')::int = 1`, nil)
	w.expect(`select event_id, state, reason, attempts from holdfast.unsettled`,
		"A1 | parked | failed | 1", "A2 | held | predecessor | 0")
	w.expectDetail("A1", "division by zero")
}

func TestBackOffSurvivesARestartAndARedelivery(t *testing.T) {
	t.Parallel()
	slow := process.Env{"HOLDFAST_RETRY_BACKOFF": "1h"}
	w, first := failingView(t, `event_id <> 'A1'`, slow)
	w.stop(first)
	w.start(slow)
	w.deliver(sample.Approved("A", 1), sample.Approved("B", 3))
	w.expect(`select event_id, state, attempts from holdfast.unsettled`, "A1 | retrying | 1", "A2 | held | 0")
}
