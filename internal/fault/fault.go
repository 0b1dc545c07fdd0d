// Package fault says whose fault an error is: the event's, which costs an attempt,
// or the surroundings', which costs none.
package fault

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/holdfast/holdfast/event"
)

// Kind classifies an error.
type Kind int

// The kinds.
const (
	// Failure is the event's fault, and may pass.
	Failure Kind = iota
	// Permanent is the event's fault, and will not pass.
	Permanent
	// Trouble is not the event's fault.
	Trouble
	// Deadlock is trouble that transactions cause each other.
	Deadlock
	// Interruption is a statement or connection that the server has ended. It
	// is the event's fault only if it follows that event around.
	Interruption
)

type marked struct {
	error
	kind Kind
}

func (m marked) Unwrap() error { return m.error }

// Mark fixes the kind of an error. It returns nil for nil.
func Mark(kind Kind, err error) error {
	if err == nil {
		return nil
	}
	return marked{err, kind}
}

// Of classifies an error. Trouble that PostgreSQL reports outranks a mark.
func Of(err error) Kind {
	kind := Failure
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		kind = ofServer(pgErr)
	}
	if kind >= Trouble {
		return kind
	}
	if m, ok := errors.AsType[marked](err); ok {
		return m.kind
	}
	if errors.Is(err, event.ErrUnavailable) {
		return Trouble
	}
	return kind
}

func ofServer(err *pgconn.PgError) Kind {
	switch err.Code {
	case "40P01":
		return Deadlock
	case "57014", "57P01", "25P03", "25P04", // cancelled, terminated, or a server timeout
		"XX000", "53200", "53400": // extensions raise the first for bad data, and one statement can exhaust memory or temporary space
		return Interruption
	case "42501":
		if err.Routine != "ExecWithCheckOptions" { // a missing grant, and not row security refusing this event's row
			return Trouble
		}
	case "25006", // read-only
		"3D000", "3F000", "42P01", "42703", "42704", "42883", "42P10", // a missing database, schema, table, column, type, function or index
		"55P03", "55006", // a lock or an object that someone else has
		"26000", "42P05": // prepared statements out of step with the server
		return Trouble
	case "0A000":
		if err.Routine == "RevalidateCachedQuery" {
			return Trouble
		}
	}
	switch err.Code[:min(2, len(err.Code))] {
	case "22":
		return Permanent
	case "08", "28", "40", "53", "57", "58", "XX": // connection, login, rollback, resources, operator, system
		return Trouble
	}
	return Failure
}

// Code returns the SQLSTATE in an error, if any.
func Code(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// InSchema reports whether PostgreSQL names a table of that schema in the error.
func InSchema(err error, schema string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.SchemaName == schema
}

// The SQLSTATEs of an insert that lost to another, and of a wait for a lock that was cut short.
const (
	UniqueViolation  = "23505"
	LockNotAvailable = "55P03"
)

const maxDetail = 900

// Detail turns an error into short text that PostgreSQL can store.
func Detail(err error) string {
	text := fmt.Sprint(err) // survives an Error method that panics
	if len(text) > maxDetail {
		text = text[:maxDetail] + "…"
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}
