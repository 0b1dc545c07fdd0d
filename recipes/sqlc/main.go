// Command sqlc runs queries that sqlc has generated on the handler's transaction.
package main

//go:generate go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.30.0 generate

import (
	"context"
	"embed"
	"fmt"
	"log"

	"example.com/recipes/sqlc/db"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed 001_accounts.sql
var migrations embed.FS

const creditLimit = 1000

type invoiced struct {
	Lines []struct {
		Item  string
		Cents int64
	}
}

func invoice(ctx context.Context, tx *handlers.Tx, e handlers.Event[invoiced]) error {
	var lines []db.AddLinesParams
	var items []string
	var total int64
	for _, line := range e.Payload.Lines {
		lines = append(lines, db.AddLinesParams{Account: e.Key, Item: line.Item, Cents: line.Cents})
		items = append(items, line.Item)
		total += line.Cents
	}

	queries := db.New(tx)
	if _, err := queries.AddLines(ctx, lines); err != nil {
		return err
	}
	if err := queries.CountSales(ctx, items).Close(); err != nil {
		return err
	}
	owed, err := queries.Charge(ctx, db.ChargeParams{Account: e.Key, Cents: total})
	if err != nil {
		return err
	}
	if owed > creditLimit {
		return handlers.Permanent(fmt.Errorf("account %s would owe %d cents", e.Key, owed)) // undoes all three
	}
	return nil
}

func main() {
	r := handlers.New("invoices", handlers.Arrival, event.JSON{})
	r.Migrations("invoices", migrations)
	handlers.On(r, "account.invoiced", 1, invoice)
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
