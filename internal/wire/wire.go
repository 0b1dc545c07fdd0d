// Package wire writes and reads the few PostgreSQL binary formats that the engine
// moves in bulk. Unlike pgx's codecs it boxes no values, which matters at several
// columns for every event.
package wire

import (
	"encoding/binary"
	"slices"
	"time"
)

// epoch is 2000-01-01 in Unix microseconds, from which timestamptz counts.
const epoch = 946684800_000000

// Values is a run of length-prefixed values: the body of both an array and a COPY row.
type Values struct{ buf []byte }

// Null appends a null.
func (v *Values) Null() { v.buf = append(v.buf, 0xff, 0xff, 0xff, 0xff) }

func (v *Values) prefix(length int) []byte {
	if cap(v.buf)-len(v.buf) < 4+length {
		v.buf = slices.Grow(v.buf, len(v.buf)+4+length) // append's own small steps would allocate five times the result
	}
	return binary.BigEndian.AppendUint32(v.buf, uint32(length))
}

// Bytes appends a value that is already encoded; nil is null.
func (v *Values) Bytes(value []byte) {
	if value == nil {
		v.Null()
		return
	}
	v.buf = append(v.prefix(len(value)), value...)
}

// Text appends a text.
func (v *Values) Text(value string) { v.buf = append(v.prefix(len(value)), value...) }

// TextIf appends a text, or null unless valid.
func (v *Values) TextIf(value string, valid bool) {
	if !valid {
		v.Null()
		return
	}
	v.Text(value)
}

// UUID appends a uuid.
func (v *Values) UUID(value [16]byte) { v.buf = append(v.prefix(16), value[:]...) }

// UUIDIf appends a uuid, or null unless valid.
func (v *Values) UUIDIf(value [16]byte, valid bool) {
	if !valid {
		v.Null()
		return
	}
	v.UUID(value)
}

// TID is a row's physical address. Rows are best visited in its order, page by page.
type TID uint64

// TID appends a tid.
func (v *Values) TID(value TID) {
	v.buf = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(v.prefix(6), uint32(value>>16)), uint16(value))
}

// Int4 appends an integer.
func (v *Values) Int4(value int32) { v.buf = binary.BigEndian.AppendUint32(v.prefix(4), uint32(value)) }

// Int8 appends a bigint.
func (v *Values) Int8(value int64) { v.buf = binary.BigEndian.AppendUint64(v.prefix(8), uint64(value)) }

// Int8If appends a bigint, or null unless valid.
func (v *Values) Int8If(value int64, valid bool) {
	if !valid {
		v.Null()
		return
	}
	v.Int8(value)
}

// Time appends a timestamptz; the zero time is null.
func (v *Values) Time(value time.Time) { v.Int8If(value.UnixMicro()-epoch, !value.IsZero()) }

// Len is the number of bytes that wait to be taken.
func (v *Values) Len() int { return len(v.buf) }

// Take returns what has been written. It is valid until the next write.
func (v *Values) Take() []byte {
	data := v.buf
	v.buf = v.buf[:0]
	return data
}

// Array is a one-dimensional array parameter.
type Array struct{ Values }

const arrayHeader = 20

// NewArray starts an array of elements with that type.
func NewArray(oid uint32) *Array {
	header := make([]byte, arrayHeader, 64)
	header[3], header[7], header[19] = 1, 1, 1 // one dimension, maybe nulls, indexed from 1
	binary.BigEndian.PutUint32(header[8:], oid)
	return &Array{Values{header}}
}

// Empty reports whether nothing has been appended.
func (a *Array) Empty() bool { return len(a.buf) == arrayHeader }

// Encode finishes the array.
func (a *Array) Encode() []byte {
	count := uint32(0)
	for rest := a.buf[arrayHeader:]; len(rest) > 0; count++ {
		_, rest = Next(rest)
	}
	binary.BigEndian.PutUint32(a.buf[12:], count)
	return a.buf
}

// NewArrays starts one array for each type.
func NewArrays(oids ...uint32) []*Array {
	arrays := make([]*Array, len(oids))
	for i, oid := range oids {
		arrays[i] = NewArray(oid)
	}
	return arrays
}

// Encode finishes several arrays, as a statement's parameters.
func Encode(arrays ...*Array) [][]byte {
	params := make([][]byte, len(arrays))
	for i, array := range arrays {
		params[i] = array.Encode()
	}
	return params
}

// Elements splits a one-dimensional array.
func Elements(array []byte) (elements [][]byte) {
	for rest := array[min(arrayHeader, len(array)):]; len(rest) > 0; {
		var element []byte
		element, rest = Next(rest)
		elements = append(elements, element)
	}
	return elements
}

// Next splits the first value off a run.
func Next(values []byte) (value, rest []byte) {
	length := int(ToInt4(values))
	if length < 0 {
		return nil, values[4:]
	}
	return values[4 : 4+length : 4+length], values[4+length:]
}

// Copy is the data of a binary COPY.
type Copy struct{ Values }

// CopyHeader opens the data.
const CopyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// Row starts a row of that many columns. -1 ends the data.
func (c *Copy) Row(columns int16) { c.buf = binary.BigEndian.AppendUint16(c.buf, uint16(columns)) }

// Int4 encodes an integer parameter.
func Int4(value int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(value)) }

// Int8 encodes a bigint parameter.
func Int8(value int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(value)) }

// Time encodes a timestamptz parameter.
func Time(value time.Time) []byte { return Int8(value.UnixMicro() - epoch) }

// Bool encodes a boolean parameter.
func Bool(value bool) []byte {
	if value {
		return []byte{1}
	}
	return []byte{0}
}

// Text encodes a text parameter, which is never null.
func Text(value string) []byte { return append([]byte{}, value...) }

// ToInt4 decodes an integer.
func ToInt4(value []byte) int32 { return int32(binary.BigEndian.Uint32(value)) }

// ToInt8 decodes a bigint; null is 0.
func ToInt8(value []byte) int64 {
	if value == nil {
		return 0
	}
	return int64(binary.BigEndian.Uint64(value))
}

// ToTID decodes a tid, which is never 0.
func ToTID(value []byte) TID {
	return TID(binary.BigEndian.Uint32(value))<<16 | TID(binary.BigEndian.Uint16(value[4:]))
}

// ToBool decodes a boolean; null is false.
func ToBool(value []byte) bool { return len(value) == 1 && value[0] != 0 }

// ToTime decodes a timestamptz; null is the zero time.
func ToTime(value []byte) time.Time {
	if value == nil {
		return time.Time{}
	}
	return time.UnixMicro(ToInt8(value) + epoch)
}
