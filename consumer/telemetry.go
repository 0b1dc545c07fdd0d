package consumer

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/inboxdb"
	"github.com/holdfast/holdfast/internal/pace"
)

func (c *Consumer) meter() metric.Meter {
	return cmp.Or(c.config.MeterProvider, otel.GetMeterProvider()).Meter("github.com/holdfast/holdfast/consumer")
}

func (c *Consumer) labels(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(append(more, attribute.String("consumer", c.registry.Name()))...)
}

// reportGauges answers each collection of the gauges until stop is called. err is that of making them.
func (c *Consumer) reportGauges(err error, observe func(metric.Observer), gauges ...metric.Observable) (stop func()) {
	var registration metric.Registration
	if err == nil {
		registration, err = c.meter().RegisterCallback(func(_ context.Context, o metric.Observer) error {
			observe(o)
			return nil
		}, gauges...)
	}
	if err != nil {
		otel.Handle(err)
		return func() {}
	}
	return func() { _ = registration.Unregister() }
}

func (c *Consumer) reportReadiness() (stop func()) {
	ready, err := c.meter().Int64ObservableGauge("holdfast.ready", metric.WithDescription("1 while the consumer can work, and 0 while it waits."))
	return c.reportGauges(err, func(o metric.Observer) {
		var value int64
		if c.health.check() == nil {
			value = 1
		}
		o.ObserveInt64(ready, value, c.labels())
	}, ready)
}

// reportBacklog reports the lag and the unsettled records until ctx ends.
func (s *session) reportBacklog(ctx context.Context) {
	var errs [3]error
	var lag, unsettled metric.Int64ObservableGauge
	var age metric.Float64ObservableGauge
	lag, errs[0] = s.meter().Int64ObservableGauge("holdfast.lag", metric.WithUnit("{record}"),
		metric.WithDescription("Offsets between the resume point and the end, for each partition of this instance."))
	unsettled, errs[1] = s.meter().Int64ObservableGauge("holdfast.unsettled", metric.WithUnit("{event}"),
		metric.WithDescription("The consumer's unsettled records. Every instance reports all of them."))
	age, errs[2] = s.meter().Float64ObservableGauge("holdfast.unsettled.oldest_age", metric.WithUnit("s"),
		metric.WithDescription("Time since the oldest unsettled record was received, or 0."))

	census := &census{asked: make(chan pace.Signal)}
	defer s.reportGauges(errors.Join(errs[:]...), func(o metric.Observer) {
		for partition, behind := range s.lag() {
			o.ObserveInt64(lag, behind, s.labels(
				attribute.String("topic", partition.Topic), attribute.String("partition", strconv.Itoa(int(partition.Number)))))
		}
		for _, tally := range census.read() {
			labels := s.labels(attribute.String("state", string(tally.State)), attribute.String("reason", string(tally.Reason)))
			var oldest time.Duration
			if tally.Count > 0 {
				oldest = max(time.Since(tally.Oldest), 0)
			}
			o.ObserveInt64(unsettled, tally.Count, labels)
			o.ObserveFloat64(age, oldest.Seconds(), labels)
		}
	}, lag, unsettled, age)()
	census.run(ctx, s.config.Pool, s.registry.Name())
}

func (s *session) lag() map[inbox.Partition]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	lag := make(map[inbox.Partition]int64, len(s.assigned))
	for partition, a := range s.assigned {
		lag[partition] = max(a.point.End-a.point.Offset, 0)
	}
	return lag
}

const (
	censusAtMostEvery = time.Second
	// censusRest is how many times its own duration a count is followed by rest.
	censusRest = 50
	// censusPatience is how long a collection waits before it takes the previous count.
	censusPatience = 250 * time.Millisecond
)

// census counts the unsettled records, but only when metrics are collected.
type census struct {
	asked  chan pace.Signal
	latest atomic.Pointer[[]inboxdb.Tally]
}

func (c *census) run(ctx context.Context, pool *pgxpool.Pool, consumer string) {
	var tookBefore time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case answered := <-c.asked:
			started := time.Now()
			rest := censusAtMostEvery
			if tallies, err := inboxdb.Tallies(ctx, pool, consumer); err == nil { // readiness tells of a database in trouble
				c.latest.Store(&tallies)
				took := time.Since(started)
				rest = max(rest, min(censusRest*min(took, tookBefore), time.Minute)) // one slow count may only have waited for a lock
				tookBefore = took
			}
			answered.Raise()
			pace.Sleep(ctx, rest, nil)
		}
	}
}

func (c *census) read() []inboxdb.Tally {
	answered := pace.NewSignal()
	select {
	case c.asked <- answered:
		pace.Sleep(context.Background(), censusPatience, answered)
	default: // it is counting or resting
	}
	if latest := c.latest.Load(); latest != nil {
		return *latest
	}
	return nil
}
