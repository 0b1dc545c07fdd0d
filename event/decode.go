package event

import (
	"fmt"
	"strconv"
	"time"

	"github.com/holdfast/holdfast/internal/canon"
)

// decoding is one record on its way through a compiled JSON decoder. It goes on
// after a fault, so that a parked record shows every field that was usable.
type decoding struct {
	*compiled
	w   *workspace
	r   *Record
	err error // the gravest so far
}

// decode fills e and, unless its error is fatal, w.content.
func (c *compiled) decode(w *workspace, r *Record, s Settings, e *Envelope) error {
	d := decoding{compiled: c, w: w, r: r}
	text := canon.StripPrefixes(r.Value)
	if d.tombstone() {
		if c.TombstoneType == "" {
			return ErrTombstone
		}
		text = null
	}
	if d.err = w.scan("record's value", text, &c.plan, s.MaxDepth); d.err == nil {
		e.Payload = d.payload(text)
	}
	d.names(e)
	e.Version = d.version()
	e.OccurredAt = d.time(s.TimeZone)
	e.Sequence = d.number(fieldSequence)
	e.Previous = d.number(fieldPrevious)
	return d.err
}

func (d *decoding) tombstone() bool { return d.r.Value == nil }

// find returns the first value that f's locations have.
func (d *decoding) find(f field) value {
	for i := range d.at[f] {
		var v value
		switch l := &d.at[f][i]; l.source {
		case inMember:
			v = memberValue(d.w.scanner.Found(l.slot))
		case inHeader:
			v.raw, _ = d.r.Header(l.header)
		case inKafkaKey:
			v.raw = d.r.Key
		default: // the callers fall back on the rest
		}
		if !v.absent() {
			return v
		}
	}
	return value{}
}

func (d *decoding) payload(whole []byte) []byte {
	for _, l := range d.at[fieldPayload] {
		if l.source == inWholeValue {
			return whole[:len(whole):len(whole)]
		}
		if raw := d.w.scanner.Found(l.slot); raw != nil {
			return raw
		}
	}
	d.w.content = append(d.w.content[:0], canon.Null...)
	return null
}

// names sets the envelope's four strings, with one allocation.
func (d *decoding) names(e *Envelope) {
	b := d.appendID(d.w.buf[:0])
	idEnd := len(b)
	if d.tombstone() {
		b = append(b, d.TombstoneType...)
	} else if b = d.appendName(b, fieldType); len(b) == idEnd {
		b = append(b, d.DefaultType...)
	}
	typeEnd := len(b)
	if d.tombstone() && d.Key != nowhere {
		b = append(b, d.r.Key...)
	} else {
		b = d.appendName(b, fieldKey)
	}
	keyEnd := len(b)
	d.w.buf = d.appendName(b, fieldProducer)

	all := string(d.w.buf)
	e.ID, e.Type, e.Key, e.Producer = all[:idEnd], all[idEnd:typeEnd], all[typeEnd:keyEnd], all[keyEnd:]
	d.require(fieldID, e.ID)
	d.require(fieldType, e.Type)
}

func (d *decoding) appendID(b []byte) []byte {
	source := d.at[fieldID][0].source
	if source == inKafkaOffset || (d.tombstone() && (source != inHeader || d.find(fieldID).absent())) {
		return appendCoordinates(b, d.r)
	}
	return d.appendName(b, fieldID)
}

// appendCoordinates writes topic/partition/offset@milliseconds. The timestamp
// tells records apart when a recreated or truncated log uses an offset again.
func appendCoordinates(b []byte, r *Record) []byte {
	b = append(b, r.Topic...)
	b = strconv.AppendInt(append(b, '/'), int64(r.Partition), 10)
	b = strconv.AppendInt(append(b, '/'), r.Offset, 10)
	if r.Timestamp.IsZero() {
		return b
	}
	return strconv.AppendInt(append(b, '@'), r.Timestamp.UnixMilli(), 10)
}

func (d *decoding) appendName(b []byte, f field) []byte {
	v := d.find(f)
	b, ok := v.appendText(b)
	if !ok {
		d.refuse(f, v, "not a string or a number")
	}
	return b
}

func (d *decoding) require(f field, text string) {
	if text == "" {
		d.err = graver(d.err, fmt.Errorf("the event has no %s at %s", f, d.Where(f.String())))
	}
}

func (d *decoding) version() int {
	v := d.find(fieldVersion)
	if v.absent() {
		return 1
	}
	n, ok := v.integer()
	if !ok || !fitsVersion(n) {
		d.refuse(fieldVersion, v, "not a whole number that fits 32 bits")
		return 0
	}
	return int(n)
}

func (d *decoding) number(f field) Number {
	v := d.find(f)
	if v.absent() {
		return Number{}
	}
	n, ok := v.integer()
	if !ok {
		d.refuse(f, v, "not a whole number that fits 64 bits")
		return Number{}
	}
	return Number{n, true}
}

func (d *decoding) time(zone *time.Location) time.Time {
	v := d.find(fieldTime)
	if v.absent() {
		return time.Time{}
	}
	// A value without text leaves none, and parseTime refuses that.
	d.w.buf, _ = v.appendText(d.w.buf[:0])
	t, err := parseTime(d.w.buf, zone)
	if err != nil {
		d.refuse(fieldTime, v, err.Error())
	}
	return t
}

// refuse records that f's value is unusable.
func (d *decoding) refuse(f field, v value, why string) {
	err := fmt.Errorf("the %s at %s is %s, which is %s", f, d.Where(f.String()), v.String(), why)
	if f == fieldSequence || f == fieldPrevious || f == fieldProducer {
		err = mark(err, ErrPlace)
		d.keepAsContent(f, v)
	}
	d.err = graver(d.err, err)
}

// keepAsContent adds an unusable value to the fingerprint. It is in neither the
// envelope nor the payload's form, yet the event may still be applied.
func (d *decoding) keepAsContent(f field, v value) {
	var scanner canon.Scanner
	form := v.raw
	if v.isJSON && scanner.Scan(v.raw, nil, depthCeiling) == nil {
		form = scanner.Form()
	}
	d.w.content = appendSized(appendSized(d.w.content, f.String()), string(form))
}
