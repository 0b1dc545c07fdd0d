// Package stock projects stock events into the table stock. It is an example of a
// fold: the handlers change a row in memory, and Holdfast loads and stores it.
package stock

import (
	"embed"
	"errors"
	"fmt"
	"math"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Stock is a row of the table.
type Stock struct {
	ProductID string
	Quantity  int64
}

// Created is the payload of stock.created.
type Created struct {
	ProductID string `json:"product_id"`
}

// Validate implements the optional check of a payload.
func (c Created) Validate() error {
	if c.ProductID == "" {
		return errors.New("product_id is missing")
	}
	return nil
}

// Changed is the payload of stock.increased and stock.decreased.
type Changed struct {
	Count             int64  `json:"count"`
	ResultingQuantity *int64 `json:"resulting_quantity"`
	IdempotencyID     string `json:"idempotency_id"`
}

// Validate implements the optional check of a payload.
func (c Changed) Validate() error {
	if c.Count <= 0 {
		return errors.New("count must be above 0")
	}
	return nil
}

// IdempotencyKey makes Holdfast tell, in Event.Repeat, if this stock has had the id before.
func (c Changed) IdempotencyKey() string { return c.IdempotencyID }

// Fields says where a stock event has its key, its number and its producer.
var Fields = handlers.JSON{Key: "payload.stock_id", Sequence: "payload.stock_sequence", Producer: "payload.producer_id"}

// Consumer declares the consumer stock-projector, on the default envelope.
func Consumer() *handlers.Registry { return ConsumerWith(Fields) }

// ConsumerWith is Consumer for a topic of another format.
func ConsumerWith(decoder event.Decoder) *handlers.Registry {
	r := handlers.New("stock-projector", handlers.Contiguous, decoder)
	r.DefaultTopics("stock.events")
	r.Migrations("stock", migrations)
	stocks := handlers.NewTable[Stock](r, "stock", "stock_id")
	handlers.Fold(stocks, "stock.created", 1, create)
	handlers.Fold(stocks, "stock.increased", 1, change(+1))
	handlers.Fold(stocks, "stock.decreased", 1, change(-1))
	handlers.Fold(stocks, "stock.deleted", 1, remove)
	return r
}

func create(row *handlers.Row[Stock], e handlers.Event[Created]) error {
	if row.Exists() {
		return refuse("stock %q already exists", e.Key)
	}
	row.Set(Stock{ProductID: e.Payload.ProductID})
	return nil
}

func change(sign int64) func(*handlers.Row[Stock], handlers.Event[Changed]) error {
	return func(row *handlers.Row[Stock], e handlers.Event[Changed]) error {
		stock, count := row.Get(), e.Payload.Count
		switch {
		case e.Repeat && e.Payload.ResultingQuantity == nil:
			return nil
		case !row.Exists():
			return refuse("stock %q does not exist", e.Key)
		case e.Payload.ResultingQuantity != nil:
			stock.Quantity = *e.Payload.ResultingQuantity
		case sign > 0 && stock.Quantity > math.MaxInt64-count:
			return refuse("the quantity of stock %q would not fit 64 bits: %d + %d", e.Key, stock.Quantity, count)
		default:
			stock.Quantity += sign * count
		}
		if stock.Quantity < 0 {
			return refuse("the quantity of stock %q would be %d, which is below 0", e.Key, stock.Quantity)
		}
		row.Set(stock)
		return nil
	}
}

func remove(row *handlers.Row[Stock], e handlers.Event[struct{}]) error {
	if !row.Exists() {
		return refuse("stock %q does not exist", e.Key)
	}
	row.Delete()
	return nil
}

func refuse(format string, args ...any) error { return handlers.Permanent(fmt.Errorf(format, args...)) }
