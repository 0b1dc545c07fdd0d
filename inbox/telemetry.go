package inbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/holdfast/holdfast/internal/order"
)

const instrumentation = "github.com/holdfast/holdfast/inbox"

// fate is an outcome, with its reason if it is unsettled.
type fate struct {
	outcome order.Outcome
	reason  order.Reason
}

// fates are all the labels that an outcome can have, the common ones first.
var fates = [...]fate{
	{order.Applied, ""}, {order.Duplicate, ""}, {order.Held, order.Predecessor},
	{order.Ignored, ""}, {order.Stale, ""}, {order.Skipped, ""}, {order.Tombstone, ""},
	{order.Retrying, order.Failed}, {order.Parked, order.Failed}, {order.Parked, order.Invalid},
	{order.Parked, order.UnknownType}, {order.Parked, order.UnknownVersion},
	{order.Parked, order.Conflict}, {order.Parked, order.SequenceTaken}, {order.Parked, order.ForeignProducer},
	{order.Parked, order.Malformed}, {order.Parked, order.TooLarge},
}

func fateOf(outcome order.Outcome, reason order.Reason) int {
	if !outcome.Unsettled() {
		reason = ""
	}
	return slices.Index(fates[:], fate{outcome, reason})
}

// telemetry is an inbox's instruments. docs/telemetry.md describes them.
type telemetry struct {
	tracer trace.Tracer
	sample func(parent trace.SpanContext) bool

	events, rollbacks metric.Int64Counter
	size              metric.Int64Histogram
	duration, delay   metric.Float64Histogram
	consumer          metric.MeasurementOption
	byFate            [len(fates)]metric.MeasurementOption
}

func newTelemetry(ctx context.Context, consumer string, settings Settings) *telemetry {
	name := attribute.String("consumer", consumer)
	t := &telemetry{
		tracer: cmp.Or(settings.TracerProvider, otel.GetTracerProvider()).Tracer(instrumentation),
		sample: settings.SampleEvent, consumer: metric.WithAttributes(name),
	}
	if t.sample == nil {
		t.sample = func(parent trace.SpanContext) bool { return parent.IsSampled() || !parent.IsValid() }
	}
	meter := cmp.Or(settings.MeterProvider, otel.GetMeterProvider()).Meter(instrumentation)
	var errs [5]error
	t.events, errs[0] = meter.Int64Counter("holdfast.events", metric.WithUnit("{event}"),
		metric.WithDescription("Committed outcomes. An event that is held and then applied counts for both."))
	t.rollbacks, errs[1] = meter.Int64Counter("holdfast.batch.rollbacks", metric.WithUnit("{batch}"),
		metric.WithDescription("Transactions that failed, and whose events are offered again."))
	t.size, errs[2] = meter.Int64Histogram("holdfast.batch.size", metric.WithUnit("{event}"),
		metric.WithDescription("Outcomes in a committed transaction."),
		metric.WithExplicitBucketBoundaries(1, 4, 16, 64, 256, 1024, 4096, 16384))
	t.duration, errs[3] = meter.Float64Histogram("holdfast.batch.duration", metric.WithUnit("s"),
		metric.WithDescription("Time that a committed transaction took."),
		metric.WithExplicitBucketBoundaries(.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 30))
	t.delay, errs[4] = meter.Float64Histogram("holdfast.delay", metric.WithUnit("s"),
		metric.WithDescription("Time from a record's Kafka timestamp to its commit, for the oldest new record of each transaction."),
		metric.WithExplicitBucketBoundaries(.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 30, 60, 300, 1800, 7200))
	if err := errors.Join(errs[:]...); err != nil {
		otel.Handle(err)
	}
	// Every series starts at 0, or its first increase would go unseen.
	t.rollbacks.Add(ctx, 0, t.consumer)
	for i, f := range fates {
		labels := []attribute.KeyValue{name, attribute.String("outcome", string(f.outcome))}
		if f.reason != "" {
			labels = append(labels, attribute.String("reason", string(f.reason)))
		}
		t.byFate[i] = metric.WithAttributes(labels...)
		t.events.Add(ctx, 0, t.byFate[i])
	}
	return t
}

func (t *telemetry) countTombstone(ctx context.Context) {
	t.events.Add(ctx, 1, t.byFate[fateOf(order.Tombstone, "")])
}

// observe records a transaction that has committed, or has failed with err.
func (b *batch) observe(started time.Time, err error) {
	t := b.in.telemetry
	if b.endSpans(err == nil); err != nil {
		t.rollbacks.Add(b.ctx, 1, t.consumer)
		return
	}
	now := time.Now()
	var counts [len(fates)]int64
	var size int64
	for e := range b.decided {
		if i := fateOf(e.Outcome, e.Reason); i >= 0 {
			counts[i]++
			size++
		}
		b.traceUnrun(e)
	}
	for i, count := range counts {
		if count > 0 {
			t.events.Add(b.ctx, count, t.byFate[i])
		}
	}
	t.size.Record(b.ctx, size, t.consumer)
	t.duration.Record(b.ctx, now.Sub(started).Seconds(), t.consumer)
	if !b.oldest.IsZero() {
		t.delay.Record(b.ctx, max(now.Sub(b.oldest), 0).Seconds(), t.consumer)
	}
}
