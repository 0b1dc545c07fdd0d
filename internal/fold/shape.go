package fold

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast/holdfast/internal/fault"
)

// describeSQL returns a table's definition as JSON. Watcher is anything that could
// tell a folded history from one stored event by event.
const describeSQL = `
select json_build_object(
    'Table', c.relnamespace::regnamespace::text || '.' || c.relname,
    'Watcher', case
        when c.relkind <> 'r' or c.relhassubclass or c.relispartition then 'it is not a plain table'
        when c.relchecks > 0 then 'it has a CHECK constraint'
        when c.relhasrules or c.relrowsecurity then 'it has rules or row security'
        when exists (select from pg_trigger where tgrelid = c.oid) then 'it has a trigger or a foreign key'
        when exists (select from pg_index i
                     where i.indrelid = c.oid and (i.indexprs is not null or i.indpred is not null or i.indisexclusion
                        or i.indisunique and not exists (
                            select from pg_attribute where attrelid = c.oid and attname = $2::name
                               and attnum = any ((i.indkey::int2[])[:i.indnkeyatts - 1]))))
            then 'it has a second unique index, or an index on an expression'
        else '' end,
    'Columns', (
        select json_agg(json_build_object(
            'Name', a.attname, 'OID', base.oid::int8, 'Type', format_type(base.oid, -1), 'Modifier', a.atttypmod,
            'Domain', t.typtype = 'd', 'NotNull', a.attnotnull, 'Default', a.atthasdef or a.attidentity <> '',
            'Generated', a.attgenerated <> '' or a.attidentity = 'a',
            'Folding', exists (select from pg_collation where oid = a.attcollation and not collisdeterministic),
            'Unique', exists (select from pg_index where indrelid = c.oid and indisunique and indisvalid
                                 and indnkeyatts = 1 and indkey[0] = a.attnum and indpred is null)) order by a.attnum)
        from pg_attribute a
        join pg_type t on t.oid = a.atttypid,
        lateral (select coalesce(nullif(t.typbasetype, 0), t.oid) as oid) base
        where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped))::text
from pg_class c where c.oid = $1::text::regclass`

// ErrUnfit is a table that exists, but can't hold a fold.
var ErrUnfit = errors.New("a fold needs one row for each key")

// shape is what follows from a table's definition.
type shape struct {
	definition string
	table      string // as the catalog names it
	// eager is why each event's row has to be stored at once, or "".
	eager   string
	key     column
	columns []column // one for each field
	written []int    // the columns that are stored

	formats                      []int16
	load, insert, update, delete string
}

func (t *Table) newShape(definition string) (*shape, error) {
	var catalog struct {
		Table, Watcher string
		Columns        []column
	}
	if err := json.Unmarshal([]byte(definition), &catalog); err != nil {
		return nil, err
	}
	s := &shape{definition: definition, table: catalog.Table, eager: catalog.Watcher}
	for _, f := range append([]field{{name: t.keyColumn, tagged: true}}, t.fields...) {
		at := slices.IndexFunc(catalog.Columns, func(c column) bool { return f.matches(c.Name) })
		if at < 0 {
			return nil, fault.Mark(fault.Trouble, fmt.Errorf("table %s has no column for %s", t.name, f.name))
		}
		c := &catalog.Columns[at]
		if c.field = f.index; f.index == nil {
			s.key = *c
			continue
		}
		if c.Name != s.key.Name && !c.Generated {
			s.written = append(s.written, len(s.columns))
		}
		s.columns = append(s.columns, *c)
	}
	if !s.key.Unique {
		return nil, fault.Mark(fault.Trouble, fmt.Errorf("%w: table %s has no unique index on %s alone", ErrUnfit, t.name, s.key.Name))
	}
	for _, c := range catalog.Columns {
		isKey, mapped := c.Name == s.key.Name, c.field != nil
		switch {
		case isKey && !c.keyable(), mapped && !c.exact():
			s.eager = fmt.Sprintf("PostgreSQL may change or refuse the values of column %s (%s)", c.Name, c.Type)
		case c.Generated && (mapped || c.Default), !isKey && !mapped && c.NotNull && !c.Default:
			s.eager = fmt.Sprintf("column %s is generated, or is required and has no field", c.Name)
		}
	}
	s.writeSQL(t.name)
	return s, nil
}

// keyElement returns the type of the array in which keys travel.
func (s *shape) keyElement() (oid uint32, name string) {
	if s.key.keyable() {
		return s.key.element()
	}
	return pgtype.TextOID, "text"
}

// locator returns the type by which loaded rows are found again. They are locked,
// so in a plain table their physical address will do, and saves an index lookup.
func (s *shape) locator() (oid uint32, name string) {
	if s.eager == "" {
		return pgtype.TIDOID, "tid"
	}
	return s.keyElement()
}

func (s *shape) writeSQL(table string) {
	quote := func(c column) string { return pgx.Identifier{c.Name}.Sanitize() }
	_, keyType := s.keyElement()
	_, locatorType := s.locator()
	byKey := fmt.Sprintf("t.%s = u.k::%s", quote(s.key), s.key.Type)
	byLocator, target, address := byKey, table, "t.ctid"
	if s.eager == "" {
		// The table may have gained partitions or children since it was described, and each has its own addresses.
		byLocator, target = "t.ctid = u.k", "only "+table
		address = fmt.Sprintf("case when t.tableoid = '%s'::regclass then t.ctid end", strings.ReplaceAll(table, "'", "''"))
	}

	selected := "u.n, " + address
	s.formats = []int16{pgtype.BinaryFormatCode, pgtype.BinaryFormatCode}
	for _, c := range s.columns {
		selected += ", t." + quote(c)
		s.formats = append(s.formats, c.format())
	}
	s.load = fmt.Sprintf("select %s from unnest($1::%s[]) with ordinality u(k, n) join %s t on %s for no key update of t",
		selected, keyType, table, byKey)

	var arrays, names, values string
	var sets []string
	for n, i := range s.written {
		c := s.columns[i]
		_, element := c.element()
		value := fmt.Sprintf("u.c%d::%s", n, c.Type)
		arrays += fmt.Sprintf(", unnest($%d::%s[]) c%d", n+2, element, n)
		names += ", " + quote(c)
		values += ", " + value
		sets = append(sets, quote(c)+" = "+value)
	}
	if len(sets) == 0 {
		sets = []string{fmt.Sprintf("%s = t.%[1]s", quote(s.key))}
	}
	source := func(first string) string { return fmt.Sprintf("(select unnest($1::%s[]) k%s) u", first, arrays) }
	s.insert = fmt.Sprintf("insert into %s (%s%s) select u.k::%s%s from %s", table, quote(s.key), names, s.key.Type, values, source(keyType))
	s.update = fmt.Sprintf("update %s t set %s from %s where %s", target, strings.Join(sets, ", "), source(locatorType), byLocator)
	s.delete = fmt.Sprintf("delete from %s t using unnest($1::%s[]) u(k) where %s", target, locatorType, byLocator)
}
