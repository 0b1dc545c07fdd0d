package inbox

import (
	"cmp"
	"context"
	"encoding/binary"
	"sync"

	"github.com/holdfast/holdfast/internal/fault"
	"github.com/holdfast/holdfast/internal/sqltx"
	"github.com/holdfast/holdfast/internal/wire"
)

// An event that kills its process or connection leaves no failure to record. So
// each batch first commits the marks of its items. Items that were in two batches
// that died run in small batches, and then alone; an item that dies alone twice is
// charged for all its deaths. A kill from outside doesn't follow one item that far.

const (
	smallBatch     = 128
	markSize       = 4
	maxSuspects    = 1 << 18
	recalledDeaths = 16
)

// isolation lets an isolated item run while nothing else in the process does, so
// that a death has one explanation.
var isolation sync.RWMutex

// mark abbreviates an item. A chance match only makes another item run in a small batch.
func (it *Item) mark() uint32 { return binary.BigEndian.Uint32(it.id[:]) }

// caution is how carefully an item is run.
type caution struct {
	// limit caps its batch; 0 is no cap.
	limit int
	// runs is how many more events of its release run under that limit.
	runs int
	// deaths, if not 0, are the attempts that its next run is charged instead of running.
	deaths int
	cause  string
}

func (c caution) isolated() bool { return c.limit == 1 }

type suspects struct {
	mu     sync.RWMutex
	deaths map[uint32]deaths
	// cause is that of the last death in this process.
	cause string
}

type deaths struct {
	all, isolated uint8
	small         bool
}

// record notes a batch that died.
func (s *suspects) record(marks []byte, isolated bool, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cause = fault.Detail(cause)
	if s.deaths == nil || len(s.deaths) > maxSuspects {
		s.deaths = map[uint32]deaths{}
	}
	addDeaths(s.deaths, marks, isolated)
}

func addDeaths(to map[uint32]deaths, marks []byte, isolated bool) {
	seen := map[uint32]bool{} // copies of one event share a mark
	for at := 0; at < len(marks); at += markSize {
		mark := binary.BigEndian.Uint32(marks[at:])
		if seen[mark] {
			continue
		}
		seen[mark] = true
		d := to[mark]
		d.all = min(d.all, 100) + 1
		d.small = d.small || len(marks) <= smallBatch*markSize
		if isolated {
			d.isolated = min(d.isolated, 100) + 1
		}
		to[mark] = d
	}
}

// caution must be called with the read lock held.
func (s *suspects) caution(it *Item) (c caution) {
	if it.stored != nil {
		c = it.stored.caution
	}
	switch d := s.deaths[it.mark()]; {
	case d.isolated >= 2:
		return caution{limit: 1, deaths: int(d.all), cause: cmp.Or(s.cause, "the process died")}
	case d.isolated == 1, d.all >= 2 && d.small:
		return caution{limit: 1, runs: maxBatch}
	case d.all >= 2:
		return caution{limit: smallBatch}
	}
	return c
}

// loadSuspects reads the batches in which other processes died. A batch that is
// still running has its row locked.
func (in *Inbox) loadSuspects(ctx context.Context) error {
	found := map[uint32]deaths{}
	err := in.exchange(ctx, func(s *sqltx.Session) {
		s.Query(`
			select running, isolated from holdfast.lane
			where consumer = $1 and session <> $2 and running is not null
			order by seen_at desc limit $3 for share skip locked`,
			func(row [][]byte) { addDeaths(found, row[0], wire.ToBool(row[1])) },
			wire.Int4(in.id), in.session.id[:], wire.Int8(recalledDeaths))
	})
	if err != nil {
		return err
	}
	suspected := map[uint32]deaths{}
	for mark, d := range found {
		if d.all >= 2 || d.isolated > 0 {
			suspected[mark] = d
		}
	}
	in.suspects.mu.Lock()
	defer in.suspects.mu.Unlock()
	in.suspects.deaths = suspected
	return nil
}

// healthy reports whether the database answers, right after a connection was lost.
func (in *Inbox) healthy(ctx context.Context) bool {
	conn, err := in.connectAside(ctx)
	if err == nil {
		_ = conn.Close(ctx)
	}
	return err == nil
}
