// Command killer is a consumer whose handler kills the process whenever it meets the stock "fatal".
package main

import (
	"context"
	"log"
	"os"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/handlers"
)

func main() {
	r := handlers.New("killer", handlers.Arrival, handlers.JSON{})
	handlers.On(r, "stock.created", 1, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[struct{}]) error {
		_, err := tx.Exec(ctx, `insert into seen values ($1)`, e.Key)
		if e.Key == "fatal" {
			os.Exit(42)
		}
		return err
	})
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
