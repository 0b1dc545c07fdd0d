package inbox

import (
	"context"
	"fmt"
	"math/bits"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/ident"
	"github.com/holdfast/holdfast/internal/spec"
	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// gapsSQL reads the first event of each line, a page of lines at a time.
const gapsSQL = `
with recursive front as (
    select $2::uuid as line, null::uuid as id
    union all
    select next.line, next.id from front, lateral (
        select line, id from holdfast.pending where line > front.line and turn is not null order by line, turn limit 1) next)
select f.line, p.consumer = $1 and p.turn - 1 > s.position, s.key, p.producer, s.position + 1, p.turn - 1, p.received_at
from (select * from front where id is not null limit 1000) f
join holdfast.pending p on p.id = f.id join holdfast.stream s on s.id = p.stream`

// laterGapsSQL finds the old gaps behind a line's first event.
const laterGapsSQL = `
select before + 1, turn - 1
from (select turn, received_at, lag(sequence) over (order by turn) as before
      from holdfast.pending where line = $1 and turn is not null) p
where turn - 1 > before and received_at <= $2 order by turn limit 1000`

// lineGap is the gap at the front of a line.
type lineGap struct {
	line ident.ID
	spec.Gap
}

// FetchMissing asks the registry's function for the gaps whose turn has come between
// since and now, and passes on its records. With a zero since, that is all overdue gaps.
// The registry must have such a function.
func (in *Inbox) FetchMissing(ctx context.Context, since, now time.Time, deliver func([]event.Record)) error {
	for line, more := (ident.ID{}), true; more; {
		var fronts []lineGap
		after := line
		more = false
		err := in.exchange(ctx, func(s *sqltx.Session) {
			s.Query(gapsSQL, func(row [][]byte) {
				if more = true; ident.Compare(ident.ID(row[0]), line) > 0 {
					line = ident.ID(row[0])
				}
				if began := wire.ToTime(row[6]); wire.ToBool(row[1]) && in.asks(now.Sub(began)) > in.asks(since.Sub(began)) {
					gap := spec.Gap{Key: string(row[2]), Producer: string(row[3]), First: wire.ToInt8(row[4]), Last: wire.ToInt8(row[5])}
					fronts = append(fronts, lineGap{ident.ID(row[0]), gap})
				}
			}, wire.Int4(in.id), after[:])
		})
		if err != nil {
			return err
		}
		for _, front := range fronts {
			if err := in.fetchLine(ctx, front, now, deliver); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetchLine asks for all of a line's old gaps. If each waited for a turn of its own,
// each would take twice as long as the one before.
func (in *Inbox) fetchLine(ctx context.Context, front lineGap, now time.Time, deliver func([]event.Record)) error {
	gaps := []spec.Gap{front.Gap}
	err := in.exchange(ctx, func(s *sqltx.Session) {
		s.Query(laterGapsSQL, func(row [][]byte) {
			gaps = append(gaps, spec.Gap{Key: front.Key, Producer: front.Producer, First: wire.ToInt8(row[0]), Last: wire.ToInt8(row[1])})
		}, front.line[:], wire.Time(now.Add(-in.consumer.FetchAfter)))
	})
	if err != nil {
		return err
	}
	for _, gap := range gaps {
		records, err := in.fetch(ctx, gap)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			in.log.Warn("fetching missing events failed", "key", gap.Key, "first", gap.First, "last", gap.Last, "error", fault.Detail(err))
			break // the later ones wait for this one anyway
		}
		deliver(records)
	}
	return nil
}

// asks counts how often a gap of that age has had its turn. Deriving the back-off
// from the age needs no state, and survives restarts.
func (in *Inbox) asks(age time.Duration) int {
	if age < in.consumer.FetchAfter {
		return 0
	}
	return bits.Len64(uint64(age/in.consumer.FetchAfter)) + int(age/time.Hour)
}

// fetch calls the user's function, and leaves it behind if it hangs.
func (in *Inbox) fetch(ctx context.Context, gap spec.Gap) ([]event.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, in.settings.HandlerTimeout)
	defer cancel()
	var records []event.Record
	done := make(chan error, 1)
	go func() {
		done <- in.protect(func() (err error) {
			records, err = in.consumer.Fetch(ctx, gap)
			return err
		})
	}()
	select {
	case err := <-done:
		return records, err
	case <-ctx.Done():
		return nil, fmt.Errorf("no answer within %s", in.settings.HandlerTimeout)
	}
}
