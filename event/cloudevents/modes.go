package cloudevents

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/event/internal/adapt"
	"github.com/holdfast/holdfast/internal/canon"
)

const (
	headerPrefix   = "ce_"
	structuredType = "application/cloudevents"
)

// structuredForm returns a record's attributes and data as the JSON format names
// them. With an error it returns those that it could read, if any.
func structuredForm(r *event.Record) (adapt.Object, error) {
	var contentType string
	for _, h := range r.Headers {
		if strings.EqualFold(h.Key, "content-type") {
			contentType = string(h.Value)
		}
	}
	switch media := mediaType(contentType); {
	case media == structuredType+"+json":
		return fromStructured(r.Value)
	case strings.HasPrefix(media, structuredType):
		return nil, fmt.Errorf("the CloudEvent's format is %q, but only %s+json is read", media, structuredType)
	case hasAttributeHeaders(r):
		return fromBinary(r, contentType)
	default: // the content type is optional, and lost by tools that drop headers
		return fromStructured(r.Value)
	}
}

func hasAttributeHeaders(r *event.Record) bool {
	return slices.ContainsFunc(r.Headers, func(h event.Header) bool {
		return h.Key == headerPrefix+"id" || h.Key == headerPrefix+"specversion"
	})
}

func fromBinary(r *event.Record, contentType string) (adapt.Object, error) {
	members := adapt.Object{}
	var headerErr error
	set := func(name, header string, text []byte) {
		if value, err := jsontext.AppendQuote(nil, text); err == nil && utf8.ValidString(name) {
			members[name] = value
		} else {
			headerErr = fmt.Errorf("the header %q is not UTF-8", header)
		}
	}
	for _, h := range r.Headers {
		if name, ok := strings.CutPrefix(h.Key, headerPrefix); ok {
			set(name, h.Key, h.Value)
		}
	}
	if contentType != "" {
		set("datacontenttype", "content-type", []byte(contentType))
	}
	return members, cmp.Or(setData(members, r.Value), headerErr)
}

func fromStructured(value []byte) (adapt.Object, error) {
	members, err := adapt.ParseObject(canon.StripPrefixes(value))
	if members == nil {
		return nil, fmt.Errorf("the record is not a CloudEvent: it has no ce_id header, and its value is not a JSON object: %w",
			cmp.Or(err, errors.New("it is null")))
	}
	encoded := members["data_base64"]
	if isUnset(encoded) {
		return members, nil
	}
	if !isUnset(members["data"]) {
		return members, errors.New("the CloudEvent has both data and data_base64")
	}
	var data []byte
	if json.Unmarshal(encoded, &data) != nil {
		return members, errors.New("the CloudEvent's data_base64 is not base64")
	}
	delete(members, "data_base64")
	return members, setData(members, data)
}

func isUnset(value jsontext.Value) bool { return len(value) == 0 || value.Kind() == 'n' }

// setData stores bytes as the member data: JSON as it is, text as a string, and
// anything else as a string of base64.
func setData(members adapt.Object, data []byte) (err error) {
	contentType, _ := adapt.Unquote(members["datacontenttype"])
	media, text := mediaType(contentType), canon.StripPrefixes(data)
	isJSON := hasFormat(media, "json")
	isText := !isJSON && (strings.HasPrefix(media, "text/") || hasFormat(media, "xml"))
	switch {
	case data == nil, len(data) == 0 && !isText:
		delete(members, "data")
	case (isJSON || media == "") && adapt.IsValue(text):
		members["data"] = text
	case isJSON:
		return fmt.Errorf("the CloudEvent's data is declared as %s, but is not usable JSON: %w", media, adapt.Check(text))
	case isText && utf8.Valid(data):
		members["data"], err = jsontext.AppendQuote(nil, data)
	default:
		members["data"], err = json.Marshal(data)
	}
	return err
}

// mediaType drops a content type's parameters and case.
func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

func hasFormat(media, format string) bool {
	return strings.HasSuffix(media, "/"+format) || strings.HasSuffix(media, "+"+format)
}
