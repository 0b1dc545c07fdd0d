package fold

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/fault"
)

// column is a table's column, as the catalog describes it.
type column struct {
	Name      string
	OID       uint32 // of the base type, for a domain
	Type      string
	Modifier  int
	Domain    bool
	NotNull   bool
	Default   bool
	Generated bool
	Unique    bool
	Folding   bool // its collation makes different texts equal

	field []int
}

// exact reports whether PostgreSQL stores the column's values as they are sent, so
// that encoding and check can stand in for it. Such values travel in binary, the
// others as text.
func (c *column) exact() bool {
	switch c.OID {
	case pgtype.VarcharOID:
		return !c.Domain
	case pgtype.BoolOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID,
		pgtype.NumericOID, pgtype.TextOID, pgtype.ByteaOID, pgtype.UUIDOID,
		pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return !c.Domain && c.Modifier < 0
	}
	return false
}

func (c *column) text() bool { return c.OID == pgtype.TextOID || c.OID == pgtype.VarcharOID }

func (c *column) format() int16 {
	if c.exact() {
		return pgtype.BinaryFormatCode
	}
	return pgtype.TextFormatCode
}

// element returns the type of the array in which the column's values travel.
func (c *column) element() (oid uint32, name string) {
	if c.exact() {
		return c.OID, c.Type
	}
	return pgtype.TextOID, "text"
}

// check does to an encoded value what storing it would do.
func (c *column) check(value []byte) ([]byte, error) {
	switch {
	case !c.exact():
	case value == nil && c.NotNull && !c.Generated:
		return nil, errors.New("it can't be null")
	case !c.text():
	case !utf8.Valid(value) || bytes.IndexByte(value, 0) >= 0:
		return nil, fault.Mark(fault.Permanent, errors.New("text can't hold a NUL or invalid UTF-8"))
	case c.Modifier >= 0:
		limit := c.Modifier - 4 // the modifier counts the length header
		excess := utf8.RuneCount(value) - limit
		if excess > len(value)-len(bytes.TrimRight(value, " ")) {
			return nil, fault.Mark(fault.Permanent, fmt.Errorf("the value is longer than %d characters", limit))
		}
		return value[:len(value)-max(excess, 0)], nil
	}
	return value, nil
}

// keyable reports whether encodeKey knows which keys name the same row.
func (c *column) keyable() bool {
	return c.exact() && !c.Folding && (c.text() || c.OID == pgtype.UUIDOID || c.intBytes() > 0)
}

func (c *column) intBytes() int {
	switch c.OID {
	case pgtype.Int2OID:
		return 2
	case pgtype.Int4OID:
		return 4
	case pgtype.Int8OID:
		return 8
	}
	return 0
}

// encodeKey returns an event's key as the value of this column.
func (c *column) encodeKey(key string) (string, error) {
	var err error
	switch size := c.intBytes(); {
	case !c.keyable(), c.text() && c.Modifier < 0:
		return key, nil
	case size > 0:
		var number int64
		if number, err = strconv.ParseInt(key, 10, 8*size); err == nil {
			return string(binary.BigEndian.AppendUint64(nil, uint64(number))[8-size:]), nil
		}
	case c.OID == pgtype.UUIDOID:
		var id pgtype.UUID
		if err = id.Scan(key); err == nil {
			return string(id.Bytes[:]), nil
		}
	default:
		var value []byte
		if value, err = c.check([]byte(key)); err == nil {
			return string(value), nil
		}
	}
	return "", fault.Mark(fault.Permanent, fmt.Errorf("the key doesn't fit column %s (%s): %w", c.Name, c.Type, err))
}
