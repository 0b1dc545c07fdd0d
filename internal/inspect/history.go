package inspect

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/internal/inboxdb"
)

// Action is an entry of the history.
type Action struct {
	ID        int64     `json:"id"`
	StartedAt time.Time `json:"started_at"`
	// FinishedAt is nil while the action runs, and if it was cut short.
	FinishedAt *time.Time `json:"finished_at"`
	Command    string     `json:"command"`
	// Consumer is empty for an action on all consumers.
	Consumer string `json:"consumer"`
	// Target is what else was picked, as flags of the holdfast tool.
	Target string `json:"target"`
	// Who is what the operator said. Role is the database's word.
	Who  string `json:"who"`
	Role string `json:"role"`
	Why  string `json:"why"`
	Done int64  `json:"done"`
}

// History returns the actions on a consumer, or on any if that is empty, newest first.
func (v *Views) History(ctx context.Context, consumer string, page Page) ([]Action, error) {
	if _, _, err := (inboxdb.Filter{Consumer: consumer}).Where(ctx, v.pool); err != nil {
		return nil, err
	}
	return v.actions(ctx, `$1 = '' or consumer in ($1, '')`, page, consumer)
}

func (v *Views) actions(ctx context.Context, where string, page Page, args ...any) ([]Action, error) {
	return inboxdb.SelectAll[Action](ctx, v.pool, `
		select id, started_at, finished_at, command, consumer, target, who, role, why, done
		from holdfast.action where `+where+` order by id desc`+page.clause(), args...)
}
