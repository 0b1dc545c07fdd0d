// Package decoders picks a decoder by the environment, for a program that is deployed
// on topics of different formats. It links every format: a program that knows its
// own should import that one's package instead.
package decoders

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/avro"
	"github.com/holdfast/holdfast/event/cloudevents"
	"github.com/holdfast/holdfast/event/debezium"
	"github.com/holdfast/holdfast/event/internal/registry"
	"github.com/holdfast/holdfast/event/protobuf"
)

// FromEnv returns the decoder that HOLDFAST_DECODER names: json (the default),
// cloudevents, debezium, avro or protobuf. The last two need SCHEMA_REGISTRY_URL.
//
// at has the program's own locations. For CloudEvents, those in payload are looked for
// in data. HOLDFAST_FIELD_ID, HOLDFAST_FIELD_KEY and so on replace them.
//
// An error names the wrong setting, and never quotes a password.
func FromEnv(at event.JSON) (event.Decoder, error) {
	format := cmp.Or(setting("HOLDFAST_DECODER"), "json")
	if err := relocate(&at, format); err != nil {
		return nil, err
	}
	switch format {
	case "json":
		return at.Compile()
	case "cloudevents":
		return cloudevents.New(at)
	case "debezium":
		return debezium.New(at)
	case "avro":
		return withRegistry(avro.New, at)
	case "protobuf":
		return withRegistry(protobuf.New, at)
	}
	return nil, fmt.Errorf("HOLDFAST_DECODER is %q, but must be json, cloudevents, debezium, avro or protobuf", format)
}

func setting(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func relocate(at *event.JSON, format string) error {
	at.DefaultType = cmp.Or(setting("HOLDFAST_DEFAULT_TYPE"), at.DefaultType)
	if _, err := (event.JSON{DefaultType: at.DefaultType}).Compile(); err != nil {
		return fmt.Errorf("HOLDFAST_DEFAULT_TYPE: %w", err)
	}
	for name, location := range map[string]*string{
		"HOLDFAST_FIELD_ID": &at.ID, "HOLDFAST_FIELD_TYPE": &at.Type, "HOLDFAST_FIELD_VERSION": &at.Version,
		"HOLDFAST_FIELD_TIME": &at.Time, "HOLDFAST_FIELD_PAYLOAD": &at.Payload, "HOLDFAST_FIELD_KEY": &at.Key,
		"HOLDFAST_FIELD_SEQUENCE": &at.Sequence, "HOLDFAST_FIELD_PREVIOUS": &at.Previous, "HOLDFAST_FIELD_PRODUCER": &at.Producer,
	} {
		if member, ok := strings.CutPrefix(*location+".", "payload."); ok && format == "cloudevents" {
			*location = strings.TrimSuffix("data."+member, ".")
		}
		if text := setting(name); text != "" {
			*location = text
			// Checked one at a time, to know which setting to blame.
			if _, err := at.Compile(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func withRegistry(newDecoder func(*sr.Client, event.JSON) (event.Decoder, error), at event.JSON) (event.Decoder, error) {
	var addresses []string
	for address := range strings.SplitSeq(setting("SCHEMA_REGISTRY_URL"), ",") {
		if address = strings.TrimSpace(address); !registry.ValidAddress(address) {
			return nil, errors.New("SCHEMA_REGISTRY_URL must be one or more http:// or https:// addresses, separated by commas, with any password percent-encoded")
		}
		addresses = append(addresses, address)
	}
	options := []sr.ClientOpt{sr.URLs(addresses...)}
	switch user, password := setting("SCHEMA_REGISTRY_USERNAME"), os.Getenv("SCHEMA_REGISTRY_PASSWORD"); {
	case user != "":
		options = append(options, sr.BasicAuth(user, password))
	case password != "":
		return nil, errors.New("SCHEMA_REGISTRY_PASSWORD needs SCHEMA_REGISTRY_USERNAME")
	}
	client, err := sr.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return newDecoder(client, at)
}
