// Command registry consumes Avro and Protobuf through Schema Registry, as while a
// producer moves from one to the other. With one format, pass its decoder to handlers.New.
package main

import (
	"context"
	"embed"
	"log"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/avro"
	"github.com/holdfast/holdfast/event/protobuf"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed *.sql
var migrations embed.FS

type paid struct{ Cents int64 }

func newDecoder(registryURL string) (event.Decoder, error) {
	client, err := sr.NewClient(sr.URLs(registryURL))
	if err != nil {
		return nil, err
	}
	fromAvro, err := avro.New(client, event.JSON{ID: "event_id", Type: avro.SchemaName, Key: "order_no"})
	if err != nil {
		return nil, err
	}
	fromProtobuf, err := protobuf.New(client, event.JSON{ID: "event_id", Type: protobuf.SchemaName, Key: "order_no"})
	if err != nil {
		return nil, err
	}
	return event.DecoderFunc(func(ctx context.Context, r *event.Record, s event.Settings) (event.Envelope, error) {
		if strings.HasSuffix(r.Topic, ".protobuf") {
			return fromProtobuf.Decode(ctx, r, s)
		}
		return fromAvro.Decode(ctx, r, s)
	}), nil
}

func main() {
	registryURL := os.Getenv("SCHEMA_REGISTRY_URL")
	if registryURL == "" {
		log.Fatal("SCHEMA_REGISTRY_URL is not set")
	}
	decoder, err := newDecoder(registryURL)
	if err != nil {
		log.Fatal(err)
	}
	r := handlers.New("billing", handlers.Arrival, decoder)
	r.Migrations("billing", migrations)
	handlers.On(r, "shop.OrderPaid", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[paid]) error {
		tx.Queue(`insert into payments values ($1, $2)`, e.Key, e.Payload.Cents)
		return nil
	})
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
