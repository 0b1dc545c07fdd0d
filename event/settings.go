package event

import "time"

// The limits that a zero field of [Settings] stands for.
const (
	DefaultMaxRecordBytes = 8 << 20
	DefaultMaxNameBytes   = 1024
	DefaultMaxDepth       = 200
)

// Settings are the limits on a record. The zero value has the defaults.
type Settings struct {
	// MaxRecordBytes bounds a record's key, value and headers together
	// (HOLDFAST_MAX_RECORD_BYTES).
	MaxRecordBytes int
	// MaxNameBytes bounds the id, the key and the producer, each
	// (HOLDFAST_MAX_NAME_BYTES).
	MaxNameBytes int
	// MaxDepth bounds the nesting of objects and arrays (HOLDFAST_MAX_DEPTH).
	// More than 10,000 counts as 10,000.
	MaxDepth int
	// TimeZone is the zone of times that name none (HOLDFAST_TIME_ZONE).
	// Without it, such a time is malformed.
	TimeZone *time.Location
}

const (
	// maxTypeBytes is fixed: types become labels and index entries.
	maxTypeBytes = 1024
	// depthCeiling is the deepest nesting that a payload can be unmarshalled from.
	depthCeiling = 10000
)

func (s Settings) withDefaults() Settings {
	if s.MaxRecordBytes <= 0 {
		s.MaxRecordBytes = DefaultMaxRecordBytes
	}
	if s.MaxNameBytes <= 0 {
		s.MaxNameBytes = DefaultMaxNameBytes
	}
	if s.MaxDepth <= 0 {
		s.MaxDepth = DefaultMaxDepth
	}
	s.MaxDepth = min(s.MaxDepth, depthCeiling)
	return s
}
