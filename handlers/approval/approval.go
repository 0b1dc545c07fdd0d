// Package approval has three independent consumers of document approvals. They are
// examples of queued SQL, of the outbox, and of different orders on one topic.
package approval

import (
	"context"
	"embed"
	"errors"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/outbox"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Approved is the payload of document.approved.
type Approved struct {
	Revision *int64 `json:"approved_revision"`
	Ref      string `json:"approval_ref"`
}

// Validate implements the optional check of a payload.
func (a Approved) Validate() error {
	if a.Revision == nil {
		return errors.New("approved_revision is missing")
	}
	if a.Ref == "" {
		return errors.New("approval_ref is missing")
	}
	return nil
}

// FollowUpTopic is where approval-followup sends.
const FollowUpTopic = "approval.followups"

// FollowUp is the payload of approval.followup_requested.
type FollowUp struct {
	Producer string `json:"producer_id"`
	Document string `json:"document_id"`
	Sequence int64  `json:"document_sequence"`
	// Cause is the id of the approval's event.
	Cause string `json:"approval_event_id"`
	Approved
}

type approval = handlers.Event[Approved]

// Fields says where an approval has its key, its number and its producer.
var Fields = handlers.JSON{Key: "payload.document_id", Sequence: "payload.document_sequence", Producer: "payload.producer_id"}

// Consumers declares approval-view, approval-followup and approval-audit. For the default envelope, pass [Fields].
func Consumers(decoder event.Decoder) []*handlers.Registry {
	followUps := declare("approval-followup", handlers.Contiguous, decoder, followUp)
	outbox.Use(followUps)
	return []*handlers.Registry{
		declare("approval-view", handlers.Contiguous, decoder, view),
		followUps,
		declare("approval-audit", handlers.Independent, decoder, audit),
	}
}

func declare(name string, order handlers.Order, decoder event.Decoder, handle func(context.Context, *handlers.Tx, approval) error) *handlers.Registry {
	r := handlers.New(name, order, decoder)
	r.DefaultTopics("document.events")
	r.Migrations("approval", migrations)
	handlers.On(r, "document.approved", 1, handle)
	return r
}

func view(_ context.Context, tx *handlers.Tx, e approval) error {
	tx.Queue(`
		insert into document_approvals (document_id, approved_revision, approval_ref, approved_at) values ($1, $2, $3, $4)
		on conflict (document_id) do update set approved_revision = $2, approval_ref = $3, approved_at = $4`,
		e.Key, *e.Payload.Revision, e.Payload.Ref, e.OccurredAt)
	tx.Queue(`insert into approval_history (event_id, document_id, document_sequence, approved_revision) values ($1, $2, $3, $4)`,
		e.ID, e.Key, e.Sequence, *e.Payload.Revision)
	return nil
}

func followUp(ctx context.Context, tx *handlers.Tx, e approval) error {
	tx.Queue(`insert into approval_followups (event_id, document_id) values ($1, $2)`, e.ID, e.Key)
	_, err := outbox.Publish(ctx, tx, outbox.Event{
		Topic: FollowUpTopic, Key: e.Key, Type: "approval.followup_requested",
		OccurredAt: e.OccurredAt, // not the clock, so that a rerun sends the same bytes
		Payload: FollowUp{
			Producer: "approval-followup", Document: e.Key, Sequence: e.Sequence, Cause: e.ID, Approved: e.Payload,
		},
	})
	return err
}

func audit(_ context.Context, tx *handlers.Tx, e approval) error {
	tx.Queue(`insert into approval_audit (event_id, document_id, occurred_at, received_at) values ($1, $2, $3, $4)`,
		e.ID, e.Key, e.OccurredAt, e.ReceivedAt)
	return nil
}
