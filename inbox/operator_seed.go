package inbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/spec"
)

// Seed gives keys the positions that a table's earlier writer had reached.
type Seed struct {
	Consumer string
	// Query runs read-only, and returns a key, its last applied sequence and
	// optionally its producer. Of several rows for a key, the highest counts.
	Query string
	// Order registers a consumer that has never started. Its first start must declare the same.
	Order *handlers.Order
	Intent
}

type seedRow struct {
	key, producer string // as in holdfast.stream
	owner         *string
	position      int64
}

// Seed moves positions forward, never back. Numbers up to a seed are stale from then
// on, and events that waited for them are released. A bad row fails the call before
// anything has changed. Its report counts keys.
func (o *Operator) Seed(ctx context.Context, s Seed) (Report, error) {
	if err := s.check(); err != nil {
		return Report{}, err
	}
	c, err := o.consumerToSeed(ctx, s)
	if err != nil {
		return Report{}, err
	}
	seeds, err := o.readSeeds(ctx, c.Rules, s.Query)
	if err != nil {
		return Report{}, err
	}
	if c.ID == 0 && !s.DryRun {
		if _, err := inboxdb.Register(ctx, o.pool, s.Consumer, c.Rules); err != nil {
			return Report{}, err
		}
		if c, err = o.consumerToSeed(ctx, s); err != nil {
			return Report{}, err
		}
	}
	byID := make(map[ident.ID]seedRow, len(seeds))
	for _, row := range seeds {
		id := ident.Stream(c.ID, row.key, row.producer)
		if earlier, found := byID[id]; !found || earlier.position < row.position {
			byID[id] = row
		}
	}
	matched := len(byID)
	if err := o.dropReached(ctx, c, byID); err != nil {
		return Report{}, err
	}
	ids := slices.SortedFunc(maps.Keys(byID), ident.Compare)
	return o.run(ctx, job{
		Intent: s.Intent, command: "seed", consumer: s.Consumer, target: "--query " + inboxdb.ShellQuote(s.Query), total: len(ids),
		step: func(tx pgx.Tx, _ int64, from, to int) (int, error) {
			return writeSeeds(ctx, tx, c.ID, ids[from:to], byID)
		},
	}, Report{Matched: matched, Needless: matched - len(ids)})
}

// consumerToSeed returns the consumer, with the id 0 if it has yet to be registered.
func (o *Operator) consumerToSeed(ctx context.Context, s Seed) (inboxdb.Consumer, error) {
	c, err := inboxdb.Named(ctx, o.pool, s.Consumer)
	switch {
	case errors.Is(err, ErrNotFound) && s.Order == nil:
		return c, fmt.Errorf("%w; to seed a consumer before its first start, give its order", err)
	case errors.Is(err, ErrNotFound):
		c.Rules = spec.RulesOf(s.Order)
	case err != nil:
		return c, err
	case s.Order != nil && spec.RulesOf(s.Order) != c.Rules:
		return c, fmt.Errorf("%w: consumer %q keeps the order %s, not %s", ErrBadRequest, s.Consumer, c.Rules, s.Order)
	}
	if !c.Rules.Numbered() {
		return c, fmt.Errorf("%w: the order %s has no numbers to seed", ErrBadRequest, c.Rules.Contract)
	}
	return c, nil
}

func (o *Operator) readSeeds(ctx context.Context, rules order.Rules, query string) (seeds []seedRow, err error) {
	err = pgx.BeginTxFunc(ctx, o.pool, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, query, pgx.QueryExecModeExec) // every column comes as text
		defer rows.Close()
		for rows.Next() {
			row, err := parseSeed(rules, rows.RawValues())
			if err != nil {
				return fmt.Errorf("%w: row %d of the query: %w", ErrBadRequest, len(seeds)+1, err)
			}
			seeds = append(seeds, row)
		}
		if err := rows.Err(); fault.Code(err) != "" {
			return fmt.Errorf("%w: the query failed: %w", ErrBadRequest, err)
		}
		return rows.Err()
	})
	return seeds, err
}

func parseSeed(rules order.Rules, columns [][]byte) (row seedRow, err error) {
	if len(columns) != 2 && len(columns) != 3 {
		return row, fmt.Errorf("it has %d columns, but needs a key, a sequence and optionally a producer", len(columns))
	}
	var producer string
	if len(columns) == 3 {
		producer = string(columns[2])
	}
	row.key, row.producer = rules.Stream(string(columns[0]), producer)
	if owner := rules.Line(producer); owner != "" {
		row.owner = &owner
	}
	row.position, err = strconv.ParseInt(string(columns[1]), 10, 64)
	switch {
	case err != nil || row.position < rules.First-1 || row.position == math.MaxInt64:
		return row, fmt.Errorf("the sequence %q is not a whole number from %d up", columns[1], rules.First-1)
	case rules.Scope == order.PerKey && row.key == "":
		return row, errors.New("it has no key")
	case producer == "" && (rules.Scope == order.PerProducer || rules.Producers == order.Separate):
		return row, errors.New("each producer has its own sequence, so the third column must name one")
	}
	return row, nil
}

// dropReached removes the seeds that would move nothing.
func (o *Operator) dropReached(ctx context.Context, c inboxdb.Consumer, seeds map[ident.ID]seedRow) error {
	maps.DeleteFunc(seeds, func(_ ident.ID, row seedRow) bool { return row.position < c.Rules.First })
	var id [16]byte
	var position int64
	rows, _ := o.pool.Query(ctx, `select id, position from holdfast.stream where consumer = $1`, c.ID)
	_, err := pgx.ForEachRow(rows, []any{&id, &position}, func() error {
		if seeds[id].position <= position {
			delete(seeds, id)
		}
		return nil
	})
	return err
}

func writeSeeds(ctx context.Context, tx pgx.Tx, consumer int32, sorted []ident.ID, seeds map[ident.ID]seedRow) (int, error) {
	var ids [][16]byte
	var keys, producers []string
	var owners []*string
	var positions []int64
	for _, id := range sorted {
		row := seeds[id]
		ids, keys, producers = append(ids, id), append(keys, row.key), append(producers, row.producer)
		owners, positions = append(owners, row.owner), append(positions, row.position)
	}
	// Where events wait, the engine picks the owner: it also has to park the others' events.
	tag, err := tx.Exec(ctx, `
		insert into holdfast.stream as s (id, key, producer, owner, position, floor, consumer)
		select u.*, u.position, $6 from unnest($1::uuid[], $2::text[], $3::text[], $4::text[], $5::int8[]) u(id, key, producer, owner, position)
		order by u.id
		on conflict (id) do update
		set position = excluded.position, floor = excluded.floor, due_at = case when s.top is not null then now() end,
		    owner = coalesce(s.owner, case when s.top is null then excluded.owner end)
		where s.position < excluded.position`, ids, keys, producers, owners, positions, consumer)
	return int(tag.RowsAffected()), err
}
