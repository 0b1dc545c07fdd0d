package stockservice

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/holdfast/holdfast/command"
)

// problem is an error answer in the form of RFC 9457. Its type is about:blank, so its
// title is the status's, and clients branch on the extension member code.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// WaitingFor is the sequence that keeps a read from being answered.
	WaitingFor int64 `json:"waiting_for,omitzero"`
}

func (p *problem) Error() string { return p.Detail }

func newProblem(status int, code, format string, args ...any) *problem {
	return &problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *problem {
	return newProblem(http.StatusBadRequest, "invalid_request", format, args...)
}

// problemOf returns nil for an error that is not the client's to know.
func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*command.Refusal](err); ok {
		status := http.StatusConflict
		if refusal.Code == codeNotFound {
			status = http.StatusNotFound
		}
		return newProblem(status, refusal.Code, "%s", refusal.Detail)
	}
	switch {
	case errors.Is(err, command.ErrKeyReused):
		return newProblem(http.StatusUnprocessableEntity, "idempotency_key_reused", "%s", err)
	case errors.Is(err, command.ErrInvalidKey):
		return invalid("Idempotency-Key: %s", err)
	}
	return nil
}

const (
	outOfRange     = "22003"
	undefinedTable = "42P01"
)

func hasSQLState(err error, code string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code == code
}

// endpoint is a handler that leaves the answer to an error to its caller.
type endpoint func(http.ResponseWriter, *http.Request) error

func (s *Service) answering(handle endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := handle(w, r)
		if err == nil {
			return
		}
		p := problemOf(err)
		if p == nil {
			s.config.Logger.Warn("a request failed", "route", r.Pattern, "error", err)
			p = newProblem(http.StatusServiceUnavailable, "unavailable",
				"the request could not be finished; repeat it, with the same Idempotency-Key if it has one")
		}
		if p.Status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		p.send(w)
	}
}

// Refuse answers in the form of the API's own errors, for middleware that stands before [Service.Handler].
func Refuse(w http.ResponseWriter, status int, code, detail string) {
	newProblem(status, code, "%s", detail).send(w)
}

func (p *problem) send(w http.ResponseWriter) { write(w, p.Status, "application/problem+json", p) }

func write[T any](w http.ResponseWriter, status int, contentType string, body T) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only when the client has gone
}
