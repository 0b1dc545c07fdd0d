package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/fault"
)

// readTimeout turns a silent database into a message. Actions take as long as they need.
const readTimeout = 10 * time.Second

func reading[T any](read func(context.Context, url.Values) (T, error)) http.Handler {
	return answering(func(r *http.Request) (T, error) {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		return read(ctx, r.URL.Query())
	})
}

func answering[T any](answer func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := answer(r)
		switch {
		case err == nil:
			respond(w, http.StatusOK, body)
		case errors.Is(err, inbox.ErrBadRequest):
			refuse(w, http.StatusBadRequest, strings.TrimPrefix(err.Error(), inbox.ErrBadRequest.Error()+": "))
		case errors.Is(err, inbox.ErrNotFound):
			refuse(w, http.StatusNotFound, strings.TrimPrefix(err.Error(), inbox.ErrNotFound.Error()+": "))
		default:
			refuse(w, http.StatusServiceUnavailable, explain(err))
		}
	})
}

func badRequest(format string, args ...any) error {
	return fmt.Errorf("%w: %s", inbox.ErrBadRequest, fmt.Sprintf(format, args...))
}

// explain puts a plain sentence before a database's error.
func explain(err error) string {
	headline := "The database refused the request."
	switch code := fault.Code(err); {
	case errors.Is(err, context.DeadlineExceeded):
		headline = "The database isn't answering."
	case code == "", strings.HasPrefix(code, "57"): // 57: shutting down, or starting up
		headline = "The database can't be reached."
	case code == "42P01", code == "3F000", code == "42703":
		headline = "This database lacks Holdfast's current tables. Check DATABASE_URL, then start a consumer or run holdfast migrate."
	}
	return fmt.Sprintf("%s\n%s", headline, fault.Detail(err))
}

type refusal struct {
	Error string `json:"error"`
}

func refuse(w http.ResponseWriter, status int, message string) {
	respond(w, status, refusal{message})
}

func respond[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the browser has left
}
