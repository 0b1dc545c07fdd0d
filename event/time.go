package event

import (
	"bytes"
	"errors"
	"strconv"
	"time"
)

// These finish the sentence "the time is …, which is".
var (
	errNotTime     = errors.New("neither an RFC 3339 time nor epoch milliseconds")
	errEpochRange  = errors.New("outside the years 1 to 9999 as epoch milliseconds")
	errNoZone      = errors.New("ambiguous: it has no zone, and HOLDFAST_TIME_ZONE gives none")
	errUnknownZone = errors.New("in an unknown time zone")
)

const upToMinutes = len("2006-01-02T15:04")

// parseTime reads RFC 3339 and its everyday relatives, or epoch milliseconds.
// zone, which may be nil, is for a time that names none.
func parseTime(text []byte, zone *time.Location) (time.Time, error) {
	if len(text) < upToMinutes || text[4] != '-' {
		return parseEpoch(text)
	}
	var zoneName []byte
	if text[len(text)-1] == ']' {
		text, zoneName, _ = bytes.Cut(text[:len(text)-1], []byte("["))
		if len(text) < upToMinutes || len(zoneName) == 0 {
			return time.Time{}, errNotTime
		}
	}
	end := upToMinutes
	for end < len(text) && (text[end] == ':' || text[end] == '.' || text[end] == ',' || text[end]-'0' <= 9) {
		end++
	}
	offset := bytes.TrimPrefix(text[end:], []byte(" "))
	t, err := parseClock(text[:end], offset)
	if err != nil || len(offset) > 0 {
		return t, err
	}

	if zoneName != nil {
		// "Local" would give each instance its own answer.
		if zone, err = time.LoadLocation(string(zoneName)); err != nil || zone == time.Local {
			return time.Time{}, errUnknownZone
		}
	}
	if zone == nil {
		return time.Time{}, errNoZone
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone), nil
}

// parseClock respells a date and time as RFC 3339, for the standard library to
// check and read. No offset reads as UTC.
func parseClock(clock, offset []byte) (time.Time, error) {
	const separator, seconds = len("2006-01-02"), upToMinutes + 1
	var buf [64]byte
	b := append(buf[:0], clock...)
	if b[separator] == ' ' || b[separator] == 't' {
		b[separator] = 'T'
	}
	if len(b) == upToMinutes {
		b = append(b, ":00"...)
	}
	// Go has no leap seconds: one reads as the second before it.
	if bytes.HasPrefix(b[seconds:], []byte("60")) {
		copy(b[seconds:], "59")
	}
	switch {
	case len(offset) == 0 || string(offset) == "z":
		b = append(b, 'Z')
	case len(offset) == len("+09"):
		b = append(append(b, offset...), ":00"...)
	case len(offset) == len("+0900"):
		b = append(b, offset[0], offset[1], offset[2], ':', offset[3], offset[4])
	default:
		b = append(b, offset...)
	}
	var t time.Time
	if t.UnmarshalText(b) != nil {
		return time.Time{}, errNotTime
	}
	return t, nil
}

func parseEpoch(text []byte) (time.Time, error) {
	const earliest, latest = -62135596800000, 253402300799999
	// Within those years a float64 holds every millisecond exactly.
	ms, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return time.Time{}, errNotTime
	}
	if ms >= earliest && ms <= latest {
		return time.UnixMilli(int64(ms)).UTC(), nil
	}
	return time.Time{}, errEpochRange
}
