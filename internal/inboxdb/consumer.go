package inboxdb

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/internal/order"
)

// Consumer is a row of holdfast.consumer.
type Consumer struct {
	ID    int32
	Name  string
	Rules order.Rules
	// Rebuilds and Successor are other consumers' ids, or 0.
	Rebuilds, Successor int32
}

// Find returns pgx.ErrNoRows if no consumer meets the condition.
func Find[T string | int32](ctx context.Context, pool *pgxpool.Pool, condition string, value T) (c Consumer, err error) {
	err = pool.QueryRow(ctx, `
		select id, name, contract, scope, producers, first, coalesce(rebuilds, 0), coalesce(successor, 0)
		from holdfast.consumer where `+condition, value).
		Scan(&c.ID, &c.Name, &c.Rules.Contract, &c.Rules.Scope, &c.Rules.Producers, &c.Rules.First, &c.Rebuilds, &c.Successor)
	return c, err
}

// Register returns the consumer of that name, which gets these rules if it is new.
func Register(ctx context.Context, pool *pgxpool.Pool, name string, rules order.Rules) (Consumer, error) {
	_, err := pool.Exec(ctx, `
		insert into holdfast.consumer (name, contract, scope, producers, first)
		select $1, $2, $3, $4, $5 where not exists (select from holdfast.consumer where name = $1)
		on conflict do nothing`,
		name, rules.Contract, rules.Scope, rules.Producers, rules.First)
	if err != nil {
		return Consumer{}, err
	}
	return Find(ctx, pool, "name = $1", name)
}

// Named returns the consumer that an operator has named, or an error that lists the others.
func Named(ctx context.Context, pool *pgxpool.Pool, name string) (c Consumer, err error) {
	if name == "" {
		return c, fmt.Errorf("%w: name a consumer", ErrBadRequest)
	}
	c, err = Find(ctx, pool, "name = $1", name)
	if !errors.Is(err, pgx.ErrNoRows) {
		return c, err
	}
	names, err := Names(ctx, pool)
	if err != nil {
		return c, err
	}
	return c, fmt.Errorf("%w: no consumer is named %q; this database has %q", ErrNotFound, name, names)
}

// Names returns the names of all consumers, sorted.
func Names(ctx context.Context, pool *pgxpool.Pool) ([]string, error) {
	rows, _ := pool.Query(ctx, `select name from holdfast.consumer order by name`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// ProgressSQL is the share of the records of the consumer live that the consumer c has read.
const ProgressSQL = `
	select sum(least(greatest(coalesce(ours."offset", 0), 0), theirs."offset"))::float8 / sum(theirs."offset")
	from holdfast.resume theirs
	left join holdfast.resume ours on (ours.consumer, ours.topic, ours.partition) = (c.id, theirs.topic, theirs.partition)
	where theirs.consumer = live.id and theirs."offset" > 0`
