package console

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inspect"
	"github.com/holdfast/holdfast/internal/outboxdb"
)

const (
	sampleEvery = 5 * time.Second
	maxSamples  = 720 // an hour
)

// overview is the last that was seen of the database. It is never changed once published.
type overview struct {
	// At is the time of the last look that succeeded.
	At time.Time `json:"at,omitzero"`
	// Problem says why the last look failed.
	Problem   string     `json:"problem"`
	Consumers []consumer `json:"consumers"`
	Causes    []cause    `json:"causes"`
	// MoreCauses says that the smallest groups may be left out.
	MoreCauses bool            `json:"more_causes"`
	Outbox     outboxdb.Counts `json:"outbox"`
}

type consumer struct {
	inspect.ConsumerStatus
	Samples []point `json:"samples"`
}

type cause struct {
	inspect.Cause
	Filter inbox.Filter     `json:"filter"`
	Advice []inspect.Advice `json:"advice"`
}

// point is one sample, for the charts. What is unknown is nil, and is drawn as a gap.
type point struct {
	At     time.Time `json:"at"`
	Lag    *int64    `json:"lag"`
	Rate   *float64  `json:"rate"`
	Oldest *float64  `json:"oldest"`
}

// monitor counts for all open pages at once, so that the overview costs them no
// query, and is still there when the database isn't.
type monitor struct {
	pool   *pgxpool.Pool
	latest atomic.Pointer[overview]
	nudges chan struct{}
}

func newMonitor(pool *pgxpool.Pool) *monitor {
	m := &monitor{pool: pool, nudges: make(chan struct{}, 1)}
	m.latest.Store(&overview{})
	return m
}

func (m *monitor) run(ctx context.Context) {
	for ctx.Err() == nil {
		started := time.Now()
		pause := sampleEvery
		if m.look(ctx) {
			// Counting a large backlog must not become a load of its own.
			pause = max(pause, 9*time.Since(started))
		}
		select {
		case <-ctx.Done():
		case <-m.nudges:
		case <-time.After(pause):
		}
	}
}

// nudge asks for the next look now.
func (m *monitor) nudge() {
	select {
	case m.nudges <- struct{}{}:
	default:
	}
}

// look publishes a new overview, and says whether the database answered.
func (m *monitor) look(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	last, now := m.latest.Load(), time.Now()
	found, err := m.survey(ctx)
	if err != nil {
		m.latest.Store(last.failed(now, err))
		return false
	}
	m.latest.Store(last.next(now, found))
	return true
}

type survey struct {
	consumers []inspect.ConsumerStatus
	causes    []inspect.Cause
	outbox    outboxdb.Counts
}

func (m *monitor) survey(ctx context.Context) (s survey, err error) {
	views := inspect.New(m.pool)
	if s.consumers, err = views.Consumers(ctx); err != nil {
		return s, err
	}
	if s.causes, err = views.Causes(ctx, inbox.Filter{}); err != nil {
		return s, err
	}
	s.outbox, err = outboxdb.Count(ctx, m.pool)
	return s, err
}

func (o overview) failed(now time.Time, err error) *overview {
	known := o.Consumers
	o.Problem, o.Consumers = explain(err), nil
	for _, c := range known {
		o.Consumers = append(o.Consumers, consumer{c.ConsumerStatus, c.with(point{At: now})})
	}
	return &o
}

func (o *overview) next(now time.Time, found survey) *overview {
	before := map[string]consumer{}
	for _, c := range o.Consumers {
		before[c.Name] = c
	}
	next := &overview{At: now, MoreCauses: len(found.causes) == inspect.MaxCauses, Outbox: found.outbox}
	for _, status := range found.consumers {
		s := point{At: now, Oldest: new(status.OldestSeconds)}
		if status.Readers > 0 { // only a reader learns of new records
			s.Lag = new(status.Lag)
		}
		old, known := before[status.Name]
		if known {
			s.Rate = new(float64(recordsRead(old.Partitions, status.Partitions)) / now.Sub(o.At).Seconds())
		}
		next.Consumers = append(next.Consumers, consumer{status, old.with(s)})
	}
	for _, c := range found.causes {
		next.Causes = append(next.Causes, cause{c, c.Filter(), c.Advice()})
	}
	return next
}

// with returns a copy of the newest samples, and one more.
func (c consumer) with(s point) []point {
	kept := c.Samples[max(len(c.Samples)+1-maxSamples, 0):]
	return append(kept[:len(kept):len(kept)], s)
}

// recordsRead leaves out partitions that are new, or were moved back.
func recordsRead(before, after []inspect.PartitionStatus) (records int64) {
	type place struct {
		topic     string
		partition int32
	}
	offsets := map[place]int64{}
	for _, p := range before {
		offsets[place{p.Topic, p.Partition}] = p.Offset
	}
	for _, p := range after {
		if from, known := offsets[place{p.Topic, p.Partition}]; known && from >= 0 {
			records += max(p.Offset-from, 0)
		}
	}
	return records
}
