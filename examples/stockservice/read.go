package stockservice

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/inbox"
)

// Projected is a row of the projection.
type Projected struct {
	StockID   string `json:"stock_id"`
	ProductID string `json:"product_id"`
	Quantity  int64  `json:"quantity"`
}

// read answers from the table that stock-projector keeps.
func (s *Service) read(w http.ResponseWriter, r *http.Request) error {
	id, err := pathID(r)
	if err != nil {
		return err
	}
	// URL.Query would drop what it can't read, and the read would then not wait.
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil || len(query["min_sequence"]) > 1 {
		return invalid("the query must be well formed, with at most one min_sequence")
	}
	if query.Has("min_sequence") {
		sequence, err := strconv.ParseInt(query.Get("min_sequence"), 10, 64)
		if err != nil || sequence < 0 {
			return invalid("min_sequence must be a whole number, 0 or above")
		}
		if err := s.await(r.Context(), id, sequence); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), databaseTimeout)
	defer cancel()
	row := Projected{StockID: id}
	err = s.pool.QueryRow(ctx, `select product_id, quantity from stock where stock_id = $1`, id).Scan(&row.ProductID, &row.Quantity)
	if hasSQLState(err, undefinedTable) {
		return newProblem(http.StatusServiceUnavailable, "projection_behind", "%s has never run on this database", projector)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return newProblem(http.StatusNotFound, codeNotFound, "the projection has no stock %q", id)
	}
	if err == nil {
		write(w, http.StatusOK, "application/json", row)
	}
	return err
}

// await returns nil once the projection has applied the sequence.
func (s *Service) await(ctx context.Context, id string, sequence int64) error {
	ctx, cancel := context.WithTimeout(ctx, s.config.ReadWait)
	defer cancel()
	outcome, err := s.waiter.Wait(ctx, inbox.WaitFor{Key: id, Sequence: sequence})
	if cause, ok := errors.AsType[*inbox.WaitError](err); ok {
		p := newProblem(http.StatusServiceUnavailable, "projection_behind", "sequence %d is not applied yet: %s", sequence, cause.Detail)
		if errors.Is(err, inbox.ErrParked) {
			p = newProblem(http.StatusConflict, "projection_parked", "sequence %d needs an operator: %s", sequence, cause.Detail)
		}
		p.WaitingFor = cause.WaitingFor
		return p
	}
	if outcome == inbox.WaitSkipped {
		return newProblem(http.StatusConflict, "sequence_skipped", "an operator skipped sequence %d, so it will never be applied", sequence)
	}
	return err
}
