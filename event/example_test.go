package event_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdfast/holdfast/event"
)

func ExampleJSON() {
	decoder, err := event.JSON{ID: "msgId", Type: "kind", Key: "orderNo"}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	for _, value := range []string{
		`{"msgId": "m-1", "kind": "OrderPaid", "orderNo": "17", "cents": 300}`,
		`{"cents": 3e2, "orderNo": 17, "kind": "OrderPaid", "msgId": "m-1"}`,
	} {
		e, fingerprint, err := event.Read(context.Background(), decoder, &event.Record{Value: []byte(value)}, event.Settings{})
		if err != nil {
			log.Fatal(err)
		}
		var paid struct{ Cents int64 }
		if err := e.UnmarshalPayload(&paid); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %s %s %d %x\n", e.ID, e.Type, e.Key, paid.Cents, fingerprint[:4])
	}
	// Output:
	// m-1 OrderPaid 17 300 efb2a614
	// m-1 OrderPaid 17 300 efb2a614
}
