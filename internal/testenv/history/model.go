package history

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Stock is a row of the stock table.
type Stock struct {
	ProductID string
	Quantity  int64
}

// Table is the stock table by stock id. It shares no code with the projector that it checks.
type Table map[string]Stock

// Expected returns the table that results from applying every event once, in order.
func (h History) Expected() Table {
	table := Table{}
	for e := range h.Events() {
		table.Apply(e)
	}
	return table
}

// Apply gives an event its effect.
func (t Table) Apply(e Event) {
	stock := t[e.StockID]
	switch {
	case e.Type == Deleted:
		delete(t, e.StockID)
		return
	case e.Type == Created:
		stock = Stock{ProductID: e.ProductID}
	case e.Resulting != nil:
		stock.Quantity = *e.Resulting
	case e.Type == Increased:
		stock.Quantity += e.Count
	case e.Type == Decreased:
		stock.Quantity -= e.Count
	}
	t[e.StockID] = stock
}

// Total is the sum of all quantities.
func (t Table) Total() (total int64) {
	for _, stock := range t {
		total += stock.Quantity
	}
	return total
}

// ReadTable reads the stock table from a database.
func ReadTable(ctx context.Context, pool *pgxpool.Pool) (Table, error) {
	table := Table{}
	var id string
	var stock Stock
	rows, _ := pool.Query(ctx, `select stock_id, product_id, quantity from stock`)
	_, err := pgx.ForEachRow(rows, []any{&id, &stock.ProductID, &stock.Quantity}, func() error {
		table[id] = stock
		return nil
	})
	return table, err
}

// Check returns nil if a database's stock table equals t. Otherwise it counts the rows that differ,
// and shows one.
func (t Table) Check(ctx context.Context, pool *pgxpool.Pool) error {
	actual, err := ReadTable(ctx, pool)
	if err != nil {
		return err
	}
	var wrong []string
	for id, want := range t {
		if got, ok := actual[id]; !ok || got != want {
			wrong = append(wrong, id)
		}
	}
	for id := range actual {
		if _, ok := t[id]; !ok {
			wrong = append(wrong, id)
		}
	}
	if len(wrong) == 0 {
		return nil
	}
	id := wrong[0]
	return fmt.Errorf("%d stocks differ: %s is %s, but should be %s", len(wrong), id, actual.describe(id), t.describe(id))
}

func (t Table) describe(id string) string {
	if stock, ok := t[id]; ok {
		return fmt.Sprintf("%d of %s", stock.Quantity, stock.ProductID)
	}
	return "absent"
}
