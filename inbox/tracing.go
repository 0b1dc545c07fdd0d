package inbox

import (
	"context"
	"encoding/hex"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/order"
)

const (
	traceparent = "traceparent"
	outcomeKey  = attribute.Key("holdfast.outcome")
	errorKey    = attribute.Key("error.type")
)

// tracing is a batch's spans. They stay open until its outcome is known.
type tracing struct {
	spans []runSpan
	// off says that the provider has turned out to be the API's no-op.
	off bool
}

// runSpan is the span of one run of a handler.
type runSpan struct {
	trace.Span
	entry    *entry
	returned time.Time
}

// runHandler runs an event's handler in its span, or else in the producer's trace.
func (b *batch) runHandler(e *entry) error {
	e.traced = true
	ctx, span := b.startSpan(e)
	if span == nil {
		if _, found := e.item.record.Header(traceparent); found {
			ctx = &producerContext{b.ctx, &e.item.record}
		}
		return b.in.protect(func() error { return e.call.Run(ctx, &b.scope) })
	}
	span.SetAttributes(attribute.Int("holdfast.attempt", b.scope.Attempt))
	err := b.in.protect(func() error { return e.call.Run(ctx, &b.scope) })
	if err != nil {
		markFailed(span, order.Failed)
	}
	b.tracing.spans = append(b.tracing.spans, runSpan{span, e, time.Now()})
	return err
}

// endSpans gives the runs their outcomes.
func (b *batch) endSpans(committed bool) {
	for _, span := range b.tracing.spans {
		if committed {
			setOutcome(span, span.entry)
		} else {
			span.SetAttributes(outcomeKey.String("rolled_back"))
		}
		span.End(trace.WithTimestamp(span.returned))
	}
}

// traceUnrun marks an outcome that took no handler, such as a hold or a duplicate.
func (b *batch) traceUnrun(e *entry) {
	if e.traced || e.item == nil {
		return
	}
	if _, span := b.startSpan(e); span != nil {
		setOutcome(span, e)
		span.End()
	}
}

// startSpan returns no span for an event that isn't sampled, and then allocates nothing.
func (b *batch) startSpan(e *entry) (context.Context, trace.Span) {
	t, record, envelope := b.in.telemetry, &e.item.record, &e.item.envelope
	if b.tracing.off || !t.sample(peekParent(record)) {
		return b.ctx, nil
	}
	ctx := continueTrace(b.ctx, record)
	parent := trace.SpanContextFromContext(ctx)
	ctx, span := t.tracer.Start(ctx, "process "+record.Topic, trace.WithSpanKind(trace.SpanKindConsumer))
	if span.SpanContext().SpanID() == parent.SpanID() {
		b.tracing.off = true
		return b.ctx, nil
	}
	if !span.IsRecording() {
		return ctx, span
	}
	if parent.IsValid() {
		span.AddLink(trace.Link{SpanContext: parent})
	}
	span.SetAttributes(
		attribute.String("messaging.system", "kafka"),
		attribute.String("messaging.operation.name", "process"),
		attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.destination.name", record.Topic),
		attribute.String("messaging.destination.partition.id", strconv.Itoa(int(record.Partition))),
		attribute.Int64("messaging.kafka.offset", record.Offset),
		attribute.String("holdfast.consumer", b.in.consumer.Name),
	)
	if e.item.problem == nil {
		span.SetAttributes(
			attribute.String("messaging.message.id", envelope.ID),
			attribute.String("holdfast.event.type", envelope.Type),
			attribute.String("holdfast.event.key", envelope.Key),
		)
	}
	if envelope.Sequence.Valid {
		span.SetAttributes(attribute.Int64("holdfast.event.sequence", envelope.Sequence.Value))
	}
	return ctx, span
}

func setOutcome(span trace.Span, e *entry) {
	span.SetAttributes(outcomeKey.String(string(e.Outcome)))
	if e.Outcome == order.Retrying || e.Outcome == order.Parked {
		markFailed(span, e.Reason)
	}
}

// markFailed gives the reason alone: an error's text may quote a payload.
func markFailed(span trace.Span, reason order.Reason) {
	span.SetAttributes(errorKey.String(string(reason)))
	span.SetStatus(codes.Error, string(reason))
}

// peekParent reads as much of a traceparent as sampling needs, several times faster
// than the propagator. The result is invalid if there is none.
func peekParent(record *event.Record) trace.SpanContext {
	header, _ := record.Header(traceparent)
	if len(header) < 55 { // version, trace id, span id and flags, with a dash between them
		return trace.SpanContext{}
	}
	var config trace.SpanContextConfig
	var flags [1]byte
	_, errTrace := hex.Decode(config.TraceID[:], header[3:35])
	_, errSpan := hex.Decode(config.SpanID[:], header[36:52])
	if _, err := hex.Decode(flags[:], header[53:55]); err != nil || errTrace != nil || errSpan != nil {
		return trace.SpanContext{}
	}
	config.TraceFlags, config.Remote = trace.TraceFlags(flags[0]), true
	return trace.NewSpanContext(config)
}

// continueTrace puts the producer's span in the place of any that the context has.
func continueTrace(ctx context.Context, record *event.Record) context.Context {
	ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
	return propagation.TraceContext{}.Extract(ctx, headerCarrier{record})
}

// producerContext carries the producer's span, and reads it only if someone asks.
type producerContext struct {
	context.Context
	record *event.Record
}

func (c *producerContext) Value(key any) any { return continueTrace(c.Context, c.record).Value(key) }

// headerCarrier is a record's headers, for reading.
type headerCarrier struct{ record *event.Record }

func (c headerCarrier) Get(name string) string {
	value, _ := c.record.Header(name)
	return string(value)
}
func (headerCarrier) Set(string, string) {}
func (headerCarrier) Keys() []string     { return nil }
