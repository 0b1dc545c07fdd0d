package testenv

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Bookings makes an account's events from first to last. Each books 10 cents.
func Bookings(account string, first, last int) (records []*kgo.Record) {
	for number := first; number <= last; number++ {
		records = append(records, Record(account, fmt.Sprintf(
			`{"event_id": "%s-%d", "event_type": "account.booked", "payload": {"number": %[2]d, "cents": 10}}`, account, number)))
	}
	return records
}
