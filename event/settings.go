package event

import (
	"time"

	"github.com/holdfast/holdfast/internal/canon"
)

// The limits that a zero field of [Settings] stands for, with [canon.DefaultMaxBytes].
const (
	defaultMaxNameBytes = 1024
	defaultMaxDepth     = 200
)

// Settings are the limits on a record. The zero value has the defaults.
type Settings struct {
	// MaxRecordBytes bounds a record's key, value and headers together
	// (HOLDFAST_MAX_RECORD_BYTES). The default is 8 MiB.
	MaxRecordBytes int
	// MaxNameBytes bounds the id, the key and the producer, each
	// (HOLDFAST_MAX_NAME_BYTES). The default is 1,024.
	MaxNameBytes int
	// MaxDepth bounds the nesting of objects and arrays (HOLDFAST_MAX_DEPTH).
	// The default is 200, and more than 10,000 counts as 10,000.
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
		s.MaxRecordBytes = canon.DefaultMaxBytes
	}
	if s.MaxNameBytes <= 0 {
		s.MaxNameBytes = defaultMaxNameBytes
	}
	if s.MaxDepth <= 0 {
		s.MaxDepth = defaultMaxDepth
	}
	s.MaxDepth = min(s.MaxDepth, depthCeiling)
	return s
}
