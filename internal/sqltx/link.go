package sqltx

import "github.com/jackc/pgx/v5"

// Link leads from a transaction type that embeds it to its run, without a method that users would see.
type Link struct{ to *Run }

// Link returns a link to the run.
func (r *Run) Link() Link { return Link{r} }

func (l Link) linked() *Run { return l.to }
func (r *Run) linked() *Run { return r }

// runKey finds the current run among a connection's custom data.
const runKey = "holdfast.run"

// RunOf returns the handler's run that a transaction belongs to, or nil.
func RunOf(tx pgx.Tx) *Run {
	if link, ok := tx.(interface{ linked() *Run }); ok {
		return link.linked()
	}
	// A user's wrapper hides the link, but not the connection.
	run, _ := tx.Conn().PgConn().CustomData()[runKey].(*Run)
	return run
}
