package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// console shows the console on stuck events and live traffic, until ctx ends.
func (s *stage) console(ctx context.Context, addr string) error {
	err := perform(ctx,
		func(context.Context) error { return s.start(stockProjector) },
		func(ctx context.Context) error { return s.Broker.Produce(ctx, trouble()...) },
		s.acknowledged, // so the schema is there
	)
	if err != nil {
		return err
	}

	binary, err := process.Build(ctx, "holdfast")
	if err != nil {
		return err
	}
	s.OnClose(binary.Close)
	console, err := binary.Start("holdfast", process.Env{"DATABASE_URL": s.DB.URL}, "console", "--addr", addr)
	if err != nil {
		return err
	}
	s.OnClose(console.Kill)
	url := "http://" + addr
	if err := console.WaitForLog(ctx, url); err != nil {
		return err
	}
	fmt.Printf("\nThe console is at %s. Its actions work, on this temporary data. Ctrl-C ends it.\n", url)
	browse(url)
	return s.traffic(ctx)
}

// trouble is a sample of what gets stuck.
func trouble() []*kgo.Record {
	stocks := []sample.Event{
		// More is taken than there is, and what follows waits.
		sample.Created("bolt", 1), sample.Increased("bolt", 2, 40), sample.Decreased("bolt", 3, 55),
		// A type that no handler knows, and a payload that doesn't pass.
		sample.Created("nut", 1), sample.Increased("nut", 2, 5).WithType("stock.reserved"),
		sample.Created("rivet", 1), sample.Increased("rivet", 2, 0),
	}
	for sequence := 4; sequence <= 15; sequence++ {
		stocks = append(stocks, sample.Increased("bolt", sequence, 10))
	}
	documents := []sample.Event{
		sample.Approved("A", 1), sample.Approved("A", 3), sample.Approved("A", 4), // A2 never comes
		sample.Approved("X", 1), sample.Approved("X", 1).With("approved_revision", 99),
	}
	records := append(sample.Records(stockTopic, stocks...), sample.Records(documentTopic, documents...)...)
	return append(records, &kgo.Record{Topic: stockTopic, Value: []byte("<html><h1>502 Bad Gateway</h1></html>")})
}

// traffic sends healthy events at a rate that swells and ebbs.
func (s *stage) traffic(ctx context.Context) error {
	last := map[string]int{}
	next := func(kind string) (string, int) {
		key := fmt.Sprintf("%s-%03d", kind, rand.IntN(200))
		last[key]++
		return key, last[key]
	}
	for tick := 0.0; ; tick++ {
		var stocks, documents []sample.Event
		for range int(30+15*math.Sin(tick/50)) + rand.IntN(10) {
			if key, sequence := next("part"); sequence == 1 {
				stocks = append(stocks, sample.Created(key, sequence))
			} else {
				stocks = append(stocks, sample.Increased(key, sequence, 1))
			}
		}
		for range rand.IntN(5) {
			documents = append(documents, sample.Approved(next("doc")))
		}
		err := s.Broker.Produce(ctx, append(sample.Records(stockTopic, stocks...), sample.Records(documentTopic, documents...)...)...)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// browse opens the desktop's browser. Where there is none, the printed address will do.
func browse(url string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	go exec.Command(opener, url).Run() //nolint:errcheck // see above
}
