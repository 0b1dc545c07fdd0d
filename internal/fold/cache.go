package fold

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// Cache holds the rows that one transaction has loaded. They stay locked until it
// ends, so no other writer's update is lost.
type Cache struct {
	session *sqltx.Session
	tables  []*rows
	// upcoming lists the keys that the transaction expects to fold into a table.
	upcoming func(*Table) []string
}

type rows struct {
	table     *Table
	shape     *shape
	err       error
	byKey     map[string]*Row
	changed   []*Row
	preloaded bool
	view      any // a *View
	fields    []boundField
	encoded   []byte
	scratch   wire.Values
}

// Row is one key's row.
type Row struct {
	rows    *rows
	key     string   // encoded
	address wire.TID // where the stored row is; 0 if there is none
	values  []byte   // the columns, as wire.Values
	exists  bool
	changed bool
	deleted bool // at some point, so that columns without a field start afresh
}

// NewCache returns an empty cache for a transaction.
func NewCache(session *sqltx.Session, upcoming func(*Table) []string) *Cache {
	return &Cache{session: session, upcoming: upcoming}
}

// Open readies a table, by the session's next flush. Unless fresh is set, the
// definition that was last seen will do.
func (c *Cache) Open(t *Table, fresh bool) {
	r := &rows{table: t, shape: t.shape.Load()}
	c.tables = append(c.tables, r)
	if r.shape == nil || fresh {
		c.describe(r)
	}
}

// Refresh looks at the opened tables' definitions, by the session's next flush. No row may be loaded yet.
func (c *Cache) Refresh() {
	for _, r := range c.tables {
		c.describe(r)
	}
}

func (c *Cache) describe(r *rows) {
	t := r.table
	c.session.Query(describeSQL, func(row [][]byte) {
		if r.shape == nil || r.shape.definition != string(row[0]) {
			r.shape, r.err = t.newShape(string(row[0]))
			t.shape.Store(r.shape)
		}
	}, wire.Text(t.name), wire.Text(t.keyColumn))
}

func (c *Cache) rowsOf(t *Table) *rows {
	return c.tables[slices.IndexFunc(c.tables, func(r *rows) bool { return r.table == t })]
}

// Check returns what is wrong with an opened table.
func (c *Cache) Check(t *Table) error { return c.rowsOf(t).err }

// Folded reports whether an error names a table whose rows were folded in memory.
func (c *Cache) Folded(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	for _, r := range c.tables {
		if ok && r.shape != nil && r.shape.eager == "" && strings.HasSuffix(r.table.name, pgx.Identifier{pgErr.TableName}.Sanitize()) {
			return true
		}
	}
	return false
}

// Row returns a key's row. The first call for a table loads all its upcoming rows.
func (c *Cache) Row(owner int, t *Table, key string) (*Row, error) {
	r := c.rowsOf(t)
	if r.err != nil {
		return nil, r.err
	}
	if key == "" {
		return nil, fault.Mark(fault.Permanent, errors.New("the event has no key, so it has no row to fold into"))
	}
	encoded, err := r.shape.key.encodeKey(key)
	if err != nil {
		return nil, err
	}
	if r.shape.eager != "" {
		c.Store() // its triggers may read or change the other tables
	} else {
		owner = sqltx.Engine
		for _, other := range c.tables {
			if other != r && other.shape != nil && other.shape.table == r.shape.table {
				c.store(sqltx.Engine, other)
			}
		}
	}
	if row := r.byKey[encoded]; row != nil {
		return row, nil
	}
	wanted := []Row{{rows: r, key: encoded}}
	if !r.preloaded && r.shape.eager == "" {
		r.preloaded = true
		keys := compacted(c.upcoming(t))
		wanted, r.byKey = slices.Grow(wanted, len(keys)), make(map[string]*Row, len(keys))
		for _, key := range keys {
			if encoded, err := r.shape.key.encodeKey(key); err == nil {
				wanted = append(wanted, Row{rows: r, key: encoded})
			}
		}
	} else if r.byKey == nil {
		r.byKey = map[string]*Row{}
	}
	if err := c.load(owner, r, wanted); err != nil {
		return nil, err
	}
	return r.byKey[encoded], nil
}

// compacted moves keys that lie all over memory into one place, where they sort and compare faster.
func compacted(keys []string) []string {
	all := strings.Join(keys, "")
	for i, key := range keys {
		keys[i], all = all[:len(key)], all[len(key):]
	}
	return keys
}

func byKey(a, b *Row) int { return strings.Compare(a.key, b.key) }

// load reads and locks rows, in one order for all transactions.
func (c *Cache) load(owner int, r *rows, wanted []Row) error {
	sorted := make([]*Row, len(wanted))
	for i := range wanted {
		sorted[i] = &wanted[i]
	}
	slices.SortFunc(sorted, byKey)
	sorted = slices.CompactFunc(sorted, func(a, b *Row) bool { return a.key == b.key })
	oid, _ := r.shape.keyElement()
	keys := wire.NewArray(oid)
	for _, row := range sorted {
		r.byKey[row.key] = row
		keys.Text(row.key)
	}
	c.session.Send(owner, sqltx.Statement{
		SQL: r.shape.load, Params: [][]byte{keys.Encode()}, Formats: r.shape.formats,
		Row: func(values [][]byte) {
			if values[1] == nil {
				r.err = sqltx.ErrStale
				return
			}
			row := sorted[wire.ToInt8(values[0])-1]
			row.exists, row.address = true, wire.ToTID(values[1])
			for _, value := range values[2:] {
				r.scratch.Bytes(value)
			}
			row.values = bytes.Clone(r.scratch.Take())
		},
	})
	if err := c.session.Flush(); err != nil {
		return err
	}
	return r.err
}
