// Package cloudevents decodes CloudEvents 1.0 in both modes of the Kafka binding:
// binary, and structured as JSON. An event has the same id and fingerprint in either.
package cloudevents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/adapt"
)

// New returns a decoder of CloudEvents. In both modes, locations name members of the
// structured form: an attribute such as "subject", or a part of the data such as
// "data.order_id". The defaults are type, time, data and the extension schemaversion.
//
// An id is unique only within its source, so the event's id is the source, a space
// and the id attribute. Setting at.ID replaces all of that.
//
// A binary event without data has a null value. It is an event, and is parked rather
// than taken for a tombstone if an attribute is unusable.
func New(at event.JSON) (event.Decoder, error) {
	d := decoder{qualifyID: at.ID == ""}
	at.ID = cmp.Or(at.ID, "id")
	at.Type = cmp.Or(at.Type, "type")
	at.Version = cmp.Or(at.Version, "schemaversion")
	at.Time = cmp.Or(at.Time, "time")
	at.Payload = cmp.Or(at.Payload, "data")
	return adapt.New(at, d.decode)
}

type decoder struct{ qualifyID bool }

func (d decoder) decode(ctx context.Context, asJSON event.Decoder, r *event.Record, s event.Settings) (event.Envelope, error) {
	if r.Value == nil && !hasAttributeHeaders(r) {
		return asJSON.Decode(ctx, r, s)
	}
	members, formatErr := structuredForm(r)
	if members == nil {
		return event.Envelope{}, formatErr
	}
	rewritten := *r
	var err error
	if rewritten.Value, err = members.JSON(); err != nil {
		return event.Envelope{}, err
	}
	// Read on after a fault, so that a parked record shows its id and key.
	e, err := asJSON.Decode(ctx, &rewritten, s)
	source, _ := adapt.Unquote(members["source"])
	if d.qualifyID && e.ID != "" && source != "" {
		// A URI has no spaces, so the first one always ends the source.
		e.ID = strings.ReplaceAll(source, " ", "%20") + " " + e.ID
	}
	return e, cmp.Or(formatErr, checkContext(members, source), err)
}

// checkContext checks the required attributes that no location reads.
func checkContext(members adapt.Object, source string) error {
	switch version, _ := adapt.Unquote(members["specversion"]); {
	case version == "":
		return errors.New("the record is not a CloudEvent: it has no specversion")
	case !strings.HasPrefix(version, "1."):
		return fmt.Errorf("the CloudEvent's specversion is %q, not 1.0", version)
	case source == "":
		return errors.New("the CloudEvent has no source")
	}
	return nil
}
