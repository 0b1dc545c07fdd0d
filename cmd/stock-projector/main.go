// Command stock-projector keeps the table stock up to date from stock events.
package main

import (
	"log/slog"
	"os"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/handlers/stock"
)

func main() {
	if err := consumer.Main(stock.Consumer()); err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}
