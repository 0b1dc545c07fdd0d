package handlers_test

import (
	"log"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/handlers"
)

func views() *handlers.Registry {
	type Page struct{ Views int64 }

	r := handlers.New("views", handlers.Arrival, handlers.JSON{Key: "payload.path"})
	pages := handlers.NewTable[Page](r, "pages", "path")
	handlers.Fold(pages, "page.viewed", 1, func(row *handlers.Row[Page], _ handlers.Event[struct{}]) error {
		row.Set(Page{Views: row.Get().Views + 1})
		return nil
	})
	return r
}

// A fold needs no SQL. However many events a batch has for a page, its row is read once and
// written once, with the result that one event at a time would give.
func ExampleFold() {
	if err := consumer.Main(views()); err != nil {
		log.Fatal(err)
	}
}
