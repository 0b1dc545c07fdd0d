package inbox

import (
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/inboxdb"
)

// Operator does what the holdfast tool's actions do. Each change commits together with
// its entry in the history. It needs no handlers: an action leaves its wish in the database,
// and running instances carry it out. It is safe for concurrent use, beside live traffic
// and other operators.
//
// To see what is unsettled, read the view holdfast.unsettled.
type Operator struct{ pool *pgxpool.Pool }

// NewOperator returns an operator of all the consumers in the pool's database.
func NewOperator(pool *pgxpool.Pool) *Operator { return &Operator{pool} }

var (
	// ErrBadRequest is a call that is wrong as it stands. It has changed nothing.
	ErrBadRequest = inboxdb.ErrBadRequest
	// ErrNotFound says that there is no such consumer, event or partition.
	ErrNotFound = inboxdb.ErrNotFound
)

// Filter picks the unsettled events that match all its fields; an empty one matches any.
// A misspelt consumer, state or reason is an error, and never just picks nothing.
type Filter struct {
	Consumer string `json:"consumer,omitempty"`
	Key      string `json:"key,omitempty"`
	EventID  string `json:"event_id,omitempty"`
	State    string `json:"state,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Type     string `json:"type,omitempty"`
	// Since picks the events received at or after this time.
	Since time.Time `json:"since,omitzero"`
	// Cause is the code of a group of like failures, as "holdfast status" prints it.
	Cause string `json:"cause,omitempty"`
	// ID is the column id of holdfast.unsettled. Unlike an event id, it names one record.
	ID string `json:"id,omitempty"`
	// Revision is from "holdfast list --json": the event must still be as it was shown.
	Revision string `json:"revision,omitempty"`
}

// String returns the filter as flags of the holdfast tool, quoted for a shell.
func (f Filter) String() string { return inboxdb.Filter(f).String() }
