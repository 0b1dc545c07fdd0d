// Command fetchmissing asks the producer's archive for events that never reached Kafka.
package main

import (
	"context"
	"embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"time"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

//go:embed *.sql
var migrations embed.FS

type booked struct{ Cents int64 }

// archive is the URL of a service that answers with a JSON array of events.
type archive string

func (a archive) fetch(ctx context.Context, gap handlers.Gap) ([]event.Record, error) {
	address := fmt.Sprintf("%s?account=%s&first=%d&last=%d", a, url.QueryEscape(gap.Key), gap.First, gap.Last)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the archive answered %s", response.Status)
	}
	var events []json.RawMessage
	if err := json.NewDecoder(response.Body).Decode(&events); err != nil {
		return nil, err
	}
	var records []event.Record
	for _, value := range events {
		// The decoder reads these too, so they need the key that they would have in Kafka.
		records = append(records, event.Record{Key: []byte(gap.Key), Value: value})
	}
	return records, nil
}

func main() {
	address := flag.String("archive", "", "the archive's URL")
	after := flag.Duration("after", time.Minute, "how long a gap may wait for Kafka")
	flag.Parse()
	if *address == "" {
		log.Fatal("-archive is required")
	}

	r := handlers.New("ledger", handlers.Contiguous, event.JSON{Sequence: "payload.number"})
	r.Migrations("ledger", migrations)
	r.FetchMissing(*after, archive(*address).fetch)
	handlers.On(r, "account.booked", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[booked]) error {
		tx.Queue(`insert into entries (account, number, cents) values ($1, $2, $3)`, e.Key, e.Sequence, e.Payload.Cents)
		return nil
	})
	if err := consumer.Main(r); err != nil {
		log.Fatal(err)
	}
}
