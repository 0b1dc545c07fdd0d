package inbox_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// traceRig is an inbox whose handler notes its span, and runs fail first.
type traceRig struct {
	t    *testing.T
	in   *inbox.Inbox
	lane *inbox.Lane
	seen map[string]trace.SpanContext
	fail func(context.Context, *handlers.Tx, handlers.Event[struct{}]) error
}

func newTraceRig(t *testing.T, provider trace.TracerProvider) *traceRig {
	rig := &traceRig{t: t, seen: map[string]trace.SpanContext{}}
	r := handlers.New("traced", handlers.Contiguous, handlers.JSON{Key: "payload.document_id", Sequence: "payload.document_sequence"})
	handlers.On(r, "document.approved", 1, func(ctx context.Context, tx *handlers.Tx, e handlers.Event[struct{}]) error {
		if rig.seen[e.ID] = trace.SpanContextFromContext(ctx); rig.fail != nil {
			return rig.fail(ctx, tx, e)
		}
		return nil
	})
	var err error
	rig.in, err = inbox.Open(t.Context(), pgtest.Pool(t), r, inbox.Settings{
		TracerProvider: provider, RetryBackoff: time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	rig.lane, err = rig.in.NewLane(t.Context())
	require.NoError(t, err)
	return rig
}

const producerSpan = "00f067aa0ba902b7"

func traceNumbered(n int) string { return fmt.Sprintf("%032x", n) }

// item gives event n of document A the trace n.
func (r *traceRig) item(n int, flags string) *inbox.Item {
	item, err := r.in.Decode(r.t.Context(), event.Record{Topic: "documents", Offset: int64(n), Value: sample.Approved("A", n).JSON(), Headers: []event.Header{
		{Key: "traceparent", Value: []byte("00-" + traceNumbered(n) + "-" + producerSpan + "-" + flags)},
		{Key: "tracestate", Value: []byte("vendor=x")},
	}}, time.Now())
	require.NoError(r.t, err)
	return item
}

func (r *traceRig) process(items ...*inbox.Item) {
	for len(items) > 0 {
		result, err := r.lane.Process(r.t.Context(), items)
		require.NoError(r.t, err)
		items = append(items[result.Done:], result.Again...)
	}
}

func recordSpans() (*tracetest.SpanRecorder, trace.TracerProvider) {
	recorder := tracetest.NewSpanRecorder()
	return recorder, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
}

// outcomesByTrace lists the outcomes of each trace's spans.
func outcomesByTrace(recorder *tracetest.SpanRecorder) map[string][]string {
	outcomes := map[string][]string{}
	for _, span := range recorder.Ended() {
		attributes := attribute.NewSet(span.Attributes()...)
		outcome, _ := attributes.Value("holdfast.outcome")
		id := span.SpanContext().TraceID().String()
		outcomes[id] = append(outcomes[id], outcome.AsString())
	}
	return outcomes
}

func TestATraceContinuesThroughHoldRetryAndRelease(t *testing.T) {
	recorder, provider := recordSpans()
	r := newTraceRig(t, provider)
	r.fail = func(_ context.Context, _ *handlers.Tx, e handlers.Event[struct{}]) error {
		if e.Sequence == 1 && e.Attempt == 1 {
			return errors.New("a text that quotes the payload")
		}
		return nil
	}
	r.process(r.item(2, "01"))
	r.process(r.item(1, "01"))
	for deadline := time.Now().Add(time.Minute); !r.seen["A2"].IsValid(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "A2 was never released")
		work, err := r.in.Due(t.Context())
		require.NoError(t, err)
		r.process(work.Items...)
	}
	r.process(r.item(2, "01"))

	assert.Equal(t, map[string][]string{
		traceNumbered(1): {"retrying", "applied"},
		traceNumbered(2): {"held", "applied", "duplicate"},
	}, outcomesByTrace(recorder))
	spans := recorder.Ended()
	for _, span := range spans {
		assert.Equal(t, "process documents", span.Name())
		assert.Equal(t, trace.SpanKindConsumer, span.SpanKind())
		assert.Equal(t, producerSpan, span.Parent().SpanID().String())
		assert.Equal(t, "vendor=x", span.SpanContext().TraceState().String())
	}
	assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: "failed"}, spans[1].Status())
	assert.Equal(t, spans[3].SpanContext(), r.seen["A2"], "the handler runs in its span")
}

func TestARunThatIsRolledBackSaysSo(t *testing.T) {
	recorder, provider := recordSpans()
	r := newTraceRig(t, provider)
	r.fail = func(ctx context.Context, tx *handlers.Tx, e handlers.Event[struct{}]) error {
		if e.Sequence == 2 {
			tx.Queue("select 1 / 0")
		}
		return nil
	}
	r.process(r.item(1, "01"), r.item(2, "01"))
	assert.Equal(t, map[string][]string{
		traceNumbered(1): {"rolled_back", "applied"},
		traceNumbered(2): {"rolled_back", "parked"},
	}, outcomesByTrace(recorder))
}

func TestWithoutASpanTheHandlerStillHasTheProducersTrace(t *testing.T) {
	recorder, provider := recordSpans()
	for flags, provider := range map[string]trace.TracerProvider{"00": provider, "01": noop.NewTracerProvider()} {
		r := newTraceRig(t, provider)
		r.process(r.item(1, flags), r.item(2, flags), r.item(3, "no"))
		for n, id := range map[int]string{1: "A1", 2: "A2"} {
			assert.Equal(t, traceNumbered(n), r.seen[id].TraceID().String())
			assert.Equal(t, flags, r.seen[id].TraceFlags().String())
		}
		assert.NotEqual(t, traceNumbered(3), r.seen["A3"].TraceID().String(), "a broken header is no parent")
	}
	require.Len(t, recorder.Ended(), 1, "only the event without a parent")
	assert.False(t, recorder.Ended()[0].Parent().IsValid())
}
