package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/inboxdb"
)

// gap is a stream with its first waiting event.
type gap struct {
	Stream, Front  ident.ID
	Position, Turn int64
}

// frontsSQL finds the first waiting event of the streams s, among all their producers.
const frontsSQL = `
	select distinct on (s.id) s.id as stream, f.id as front, s.position, f.turn
	from holdfast.stream s join holdfast.pending f on f.stream = s.id and f.turn is not null
	where %s order by s.id, f.turn, f.id`

func (o *Operator) acceptGaps(ctx context.Context, r Request, where string, args []any) (Report, error) {
	all, err := inboxdb.SelectAll[gap](ctx, o.pool, fmt.Sprintf(frontsSQL, `
		s.consumer in (select id from holdfast.consumer where contract in ('contiguous', 'chained'))
		and s.id in (select stream from holdfast.pending p where p.state = 'held' and `+where+`)`), args...)
	if err != nil {
		return Report{}, err
	}
	matched := len(all)
	gaps := slices.DeleteFunc(all, func(g gap) bool { return g.Turn-1 <= g.Position })
	return o.run(ctx, r.job(len(gaps), func(tx pgx.Tx, action int64, from, to int) (int, error) {
		return closeGaps(ctx, tx, action, gaps[from:to])
	}), Report{Matched: matched, Needless: matched - len(gaps)})
}

// closeGaps closes the gaps that are still as they were picked.
func closeGaps(ctx context.Context, tx pgx.Tx, action int64, gaps []gap) (int, error) {
	streams, wanted := make([][16]byte, len(gaps)), make(map[gap]bool, len(gaps))
	for i, g := range gaps {
		streams[i], wanted[g] = g.Stream, true
	}
	if _, err := tx.Exec(ctx, shareTurnsSQL("stream"), streams); err != nil {
		return 0, err
	}
	if _, err := tx.Exec(ctx, `select from holdfast.stream where id = any ($1) order by id for update`, streams); err != nil {
		return 0, err
	}
	rows, _ := tx.Query(ctx, fmt.Sprintf(frontsSQL, `s.id = any ($1)`), streams)
	current, err := pgx.CollectRows(rows, pgx.RowToStructByPos[gap])
	if err != nil {
		return 0, err
	}
	var fronts [][16]byte
	current = slices.DeleteFunc(current, func(g gap) bool { return !wanted[g] })
	for _, g := range current {
		fronts = append(fronts, g.Front)
	}
	if _, err := tx.Exec(ctx, recordEventsSQL, fronts, action); err != nil {
		return 0, err
	}
	return passGaps(ctx, tx, current)
}

// passGaps moves the streams that still stand at a gap's position to just before its turn.
func passGaps(ctx context.Context, tx pgx.Tx, gaps []gap) (int, error) {
	streams, positions, turns := make([][16]byte, len(gaps)), make([]int64, len(gaps)), make([]int64, len(gaps))
	for i, g := range gaps {
		streams[i], positions[i], turns[i] = g.Stream, g.Position, g.Turn
	}
	var passed int
	err := tx.QueryRow(ctx, `
		with locked as materialized (select id from holdfast.stream where id = any ($1) order by id for update),
		moved as (
			update holdfast.stream s set position = u.turn - 1, due_at = now()
			from locked join unnest($1::uuid[], $2::int8[], $3::int8[]) u(id, position, turn) using (id)
			where s.id = u.id and s.position = u.position returning s.id, u.position + 1, u.turn - 1),
		recorded as (insert into holdfast.skipped select * from moved on conflict do nothing)
		select count(*) from moved`, streams, positions, turns).Scan(&passed)
	return passed, err
}
