// Command stock-projector keeps the table stock up to date from stock events.
package main

import (
	"log/slog"
	"os"

	"github.com/holdfast/holdfast/cmd/cmdline"
	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event/decoders"
	"github.com/holdfast/holdfast/handlers/stock"
)

const about = `Keeps the table stock up to date from stock events.

It needs DATABASE_URL and KAFKA_BROKERS, and reads stock.events unless KAFKA_TOPICS names others.`

func main() {
	cmdline.Parse("stock-projector", about)
	if err := run(); err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}

func run() error {
	decoder, err := decoders.FromEnv(stock.Fields)
	if err != nil {
		return err
	}
	return consumer.Main(stock.ConsumerWith(decoder))
}
