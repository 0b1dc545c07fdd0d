package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// history shows the rows of the documents that match a pattern. The table has no unique constraint,
// so a double would show.
func (s *stage) history(documents string, claimed ...string) step {
	return s.show("approval_history", `select event_id, approved_revision from approval_history
		where document_id ~ '`+documents+`' order by event_id`, claimed...)
}

func (s *stage) unsettled(documents string, claimed ...string) step {
	return s.show("holdfast.unsettled", `select event_id, state, reason, detail from holdfast.unsettled
		where consumer = 'approval-view' and key ~ '`+documents+`' order by event_id`, claimed...)
}

func (s *stage) copies(ctx context.Context) error {
	records := sample.Records(documentTopic, slices.Repeat([]sample.Event{sample.Approved("X", 1)}, partitions)...)
	for i, record := range records {
		record.Partition = int32(i)
	}
	return perform(ctx,
		say("X1 is sent to five partitions at once. approval_history has no unique constraint to help."),
		func(ctx context.Context) error {
			return s.Broker.ProduceAll(ctx, slices.Values(records), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		},
		s.acknowledged,
		s.history("X", "X1 | 10"),
	)
}

func (s *stage) earlyEvent(ctx context.Context) error {
	return perform(ctx,
		say("B1 and A2 arrive, but no A1. B goes on, and A2 is held."),
		s.deliver(sample.Approved("B", 1), sample.Approved("A", 2)),
		s.history("A|B", "B1 | 10"),
		s.unsettled("A|B", "A2 | held | predecessor"),
		say("A1 arrives, and releases A2."),
		s.deliver(sample.Approved("A", 1)),
		s.history("A|B", "A1 | 10", "A2 | 20", "B1 | 10"),
		s.show("document_approvals", `select document_id, approved_revision, approval_ref from document_approvals
			where document_id = 'A'`, "A | 20 | AP-A2"),
	)
}

func (s *stage) failedEvent(ctx context.Context) error {
	return perform(ctx,
		s.exec(`alter table approval_history add constraint not_yet check (event_id <> 'C1')`),
		say("C2 and C1 arrive, and C1 fails. Having arrived is not enough: C2 stays held."),
		s.deliver(sample.Approved("C", 2), sample.Approved("C", 1)),
		s.unsettled("C", "C1 | retrying | failed", "C2 | held | predecessor"),
		s.history("C"),
		s.exec(`alter table approval_history drop constraint not_yet`),
		say("The next retry succeeds, and C2 follows."),
		s.history("C", "C1 | 10", "C2 | 20"),
		s.unsettled("C"),
	)
}

func (s *stage) conflict(ctx context.Context) error {
	return perform(ctx,
		say("The id X1 comes again, now with revision 99. The first copy stands."),
		s.deliver(sample.Approved("X", 1).With("approved_revision", 99)),
		s.unsettled("X", "X1 | parked | conflict"),
		s.history("X", "X1 | 10"),
	)
}

func (s *stage) foreignProducer(ctx context.Context) error {
	return perform(ctx,
		say("B belongs to producer P. Producer Q sends a number 2, which is parked and doesn't block P's."),
		s.deliver(sample.Approved("B", 2).From("Q"), sample.Approved("B", 2)),
		s.unsettled("B", "Q-B2 | parked | foreign_producer"),
		s.history("B", "B1 | 10", "B2 | 20"),
	)
}

func (s *stage) kill(ctx context.Context) error {
	restore := s.Broker.SwallowCommits()
	defer restore()
	return perform(ctx,
		say("The broker stops taking offset commits. D1 arrives, and is written."),
		s.send(sample.Approved("D", 1)),
		s.history("D", "D1 | 10"),
		func(ctx context.Context) error {
			s.projector.Kill()
			lag, err := s.Broker.Lag(ctx, approvalView, documentTopic)
			if err == nil && lag != 1 {
				err = fmt.Errorf("D1 should be unacknowledged, but the lag is %d", lag)
			}
			return err
		},
		say("SIGKILL. To Kafka, D1 was never handled: the lag is 1."),
		say("A new process takes over once the old one's session expires. The producer resends D1 too."),
		func(context.Context) error {
			restore()
			return s.start(approvalView)
		},
		s.deliver(sample.Approved("D", 1)),
		say("The lag is 0, and there is still one row."),
		s.history("D", "D1 | 10"),
	)
}
