package fold

import (
	"cmp"
	"slices"

	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// Store queues the writes of all changed rows, and forgets all rows: whatever runs
// next may change them.
func (c *Cache) Store() {
	for _, r := range c.tables {
		c.store(sqltx.Engine, r)
	}
}

func (c *Cache) store(owner int, r *rows) {
	changed := r.changed
	r.byKey, r.changed = nil, nil
	if len(changed) == 0 {
		return
	}
	s := r.shape
	keyOID, _ := s.keyElement()
	locatorOID, _ := s.locator()
	deletes, updates, inserts := wire.NewArray(locatorOID), s.newColumns(locatorOID), s.newColumns(keyOID)
	var fresh []*Row
	slices.SortFunc(changed, func(a, b *Row) int { return cmp.Compare(a.address, b.address) })
	for _, row := range changed {
		stays := row.address != 0 && !row.deleted
		if row.address != 0 && !stays {
			s.appendLocator(deletes, row)
		}
		if stays {
			s.appendLocator(updates[0], row)
			s.appendValues(updates, row)
		} else if row.exists {
			fresh = append(fresh, row)
		}
	}
	slices.SortFunc(fresh, byKey)
	for _, row := range fresh {
		inserts[0].Text(row.key)
		s.appendValues(inserts, row)
	}
	send := func(sql string, arrays ...*wire.Array) {
		if !arrays[0].Empty() {
			c.session.Send(owner, sqltx.Statement{SQL: sql, Params: wire.Encode(arrays...)})
		}
	}
	send(s.delete, deletes)
	send(s.update, updates...)
	send(s.insert, inserts...)
}

func (s *shape) newColumns(first uint32) []*wire.Array {
	arrays := []*wire.Array{wire.NewArray(first)}
	for _, i := range s.written {
		oid, _ := s.columns[i].element()
		arrays = append(arrays, wire.NewArray(oid))
	}
	return arrays
}

func (s *shape) appendLocator(to *wire.Array, row *Row) {
	if s.eager == "" {
		to.TID(row.address)
	} else {
		to.Text(row.key)
	}
}

func (s *shape) appendValues(arrays []*wire.Array, row *Row) {
	rest, next := row.values, 0
	for i := range s.columns {
		var value []byte
		if value, rest = wire.Next(rest); next < len(s.written) && s.written[next] == i {
			next++
			arrays[next].Bytes(value)
		}
	}
}
