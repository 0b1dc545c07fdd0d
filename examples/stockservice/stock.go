package stockservice

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/command"
	"github.com/holdfast/holdfast/outbox"
)

// Creation asks for a new stock, with quantity 0.
type Creation struct {
	StockID   string `json:"stock_id"`
	ProductID string `json:"product_id"`
}

// Change asks to increase or decrease a stock. Count must be above 0.
type Change struct {
	StockID string `json:"stock_id"`
	Count   int64  `json:"count"`
}

// Deletion asks to remove a stock.
type Deletion struct {
	StockID string `json:"stock_id"`
}

// Answer is a stock as one command left it, with the number of that command's event.
type Answer struct {
	StockID  string `json:"stock_id"`
	Quantity int64  `json:"quantity"`
	Sequence int64  `json:"stock_sequence"`
}

const codeNotFound = "not_found"

func notFound(id string) error { return command.Refuse(codeNotFound, "there is no stock %q", id) }

// Each command locks its stock's row before it takes a number, so numbers follow the changes.

func (s *Service) create(ctx context.Context, tx pgx.Tx, c Creation) (Answer, error) {
	tag, err := tx.Exec(ctx, `insert into stock_service_stocks values ($1, $2, 0) on conflict do nothing`, c.StockID, c.ProductID)
	if err != nil {
		return Answer{}, err
	}
	if tag.RowsAffected() == 0 {
		return Answer{}, command.Refuse("exists", "stock %q already exists", c.StockID)
	}
	return s.publish(ctx, tx, "stock.created", payload{StockID: c.StockID, ProductID: c.ProductID})
}

func (s *Service) increase(ctx context.Context, tx pgx.Tx, c Change) (Answer, error) {
	quantity, err := add(ctx, tx, c, +1)
	switch {
	case quantity > s.config.Capacity, hasSQLState(err, outOfRange):
		return Answer{}, command.Refuse("over_capacity", "%d more would take stock %q past its capacity of %d", c.Count, c.StockID, s.config.Capacity)
	case err != nil:
		return Answer{}, err
	}
	return s.publish(ctx, tx, "stock.increased", payload{StockID: c.StockID, Count: c.Count, ResultingQuantity: quantity})
}

func (s *Service) decrease(ctx context.Context, tx pgx.Tx, c Change) (Answer, error) {
	quantity, err := add(ctx, tx, c, -1)
	switch {
	case quantity < 0:
		return Answer{}, command.Refuse("insufficient_stock", "stock %q has %d, which is less than %d", c.StockID, quantity+c.Count, c.Count)
	case err != nil:
		return Answer{}, err
	}
	return s.publish(ctx, tx, "stock.decreased", payload{StockID: c.StockID, Count: c.Count, ResultingQuantity: quantity})
}

// add writes first and leaves the bounds to its caller, whose refusal undoes the write.
func add(ctx context.Context, tx pgx.Tx, c Change, sign int64) (quantity int64, err error) {
	if c.Count <= 0 {
		return 0, errCount
	}
	err = tx.QueryRow(ctx, `update stock_service_stocks set quantity = quantity + $2 where stock_id = $1 returning quantity`,
		c.StockID, sign*c.Count).Scan(&quantity)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, notFound(c.StockID)
	}
	return quantity, err
}

func (s *Service) delete(ctx context.Context, tx pgx.Tx, d Deletion) (Answer, error) {
	tag, err := tx.Exec(ctx, `delete from stock_service_stocks where stock_id = $1`, d.StockID)
	if err != nil {
		return Answer{}, err
	}
	if tag.RowsAffected() == 0 {
		return Answer{}, notFound(d.StockID)
	}
	return s.publish(ctx, tx, "stock.deleted", payload{StockID: d.StockID})
}

// payload is that of every stock event. The outbox adds stock_sequence.
type payload struct {
	ProducerID        string `json:"producer_id"`
	StockID           string `json:"stock_id"`
	ProductID         string `json:"product_id,omitzero"`
	Count             int64  `json:"count,omitzero"`
	ResultingQuantity int64  `json:"resulting_quantity"`
}

func (s *Service) publish(ctx context.Context, tx pgx.Tx, eventType string, p payload) (Answer, error) {
	p.ProducerID = name
	sequence, err := outbox.Append(ctx, tx, outbox.Event{Topic: s.config.Topic, Key: p.StockID, Type: eventType, Payload: p}, "stock_sequence")
	return Answer{StockID: p.StockID, Quantity: p.ResultingQuantity, Sequence: sequence}, err
}
