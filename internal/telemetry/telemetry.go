// Package telemetry sets up the OpenTelemetry SDK for a program: Prometheus metrics
// always, and OTLP where the standard variables ask for it.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushWithin keeps a dead collector from delaying a shutdown.
const flushWithin = time.Second

// The globals before anyone has set them. Those that a program has set are left alone.
var (
	unsetMeters  = otel.GetMeterProvider()
	unsetTracers = otel.GetTracerProvider()
	unsetErrors  = otel.GetErrorHandler()
)

// SDK is a program's telemetry. Its providers are nil for a signal that is off.
type SDK struct {
	// Metrics serves the Prometheus formats.
	Metrics       http.Handler
	MeterProvider metric.MeterProvider
	// EventTracers records every span that it is given, as SampleEvent has chosen
	// already. All other spans belong to the global provider.
	EventTracers trace.TracerProvider
	SampleEvent  func(parent trace.SpanContext) bool

	shutdowns []func(context.Context) error
}

// Start reads the OTEL_* variables and installs the global providers. It connects to nothing.
func Start(ctx context.Context) (*SDK, error) {
	registry := prometheus.NewRegistry()
	sdk := &SDK{Metrics: promhttp.HandlerFor(
		prometheus.Gatherers{registry, prometheus.DefaultGatherer}, // the Go runtime's, and the program's own
		promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError},
	)}
	if len(otel.GetTextMapPropagator().Fields()) == 0 {
		otel.SetTextMapPropagator(propagation.TraceContext{})
	}
	if strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") {
		return sdk, nil
	}
	if otel.GetErrorHandler() == unsetErrors {
		otel.SetErrorHandler(new(errorLog))
	}
	source, err := resource.New(ctx,
		resource.WithService(), // for its instance id, without which replicas overwrite each other's metrics
		resource.WithAttributes(attribute.String("service.name", filepath.Base(os.Args[0]))),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, errors.New("OTEL_RESOURCE_ATTRIBUTES must be a list of key=value")
	}
	if err := errors.Join(sdk.startMetrics(ctx, source, registry), sdk.startTraces(ctx, source)); err != nil {
		sdk.Close()
		return nil, err
	}
	return sdk, nil
}

func (s *SDK) startMetrics(ctx context.Context, source *resource.Resource, registry prometheus.Registerer) error {
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return fmt.Errorf("setting up /metrics: %w", err)
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(source), sdkmetric.WithReader(scraped)}
	switch exporter, err := metricExporter(ctx); {
	case err != nil:
		return err
	case exporter != nil:
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	s.MeterProvider, s.shutdowns = provider, append(s.shutdowns, provider.Shutdown)
	if otel.GetMeterProvider() == unsetMeters {
		otel.SetMeterProvider(provider)
	}
	return nil
}

func (s *SDK) startTraces(ctx context.Context, source *resource.Resource) error {
	exporter, err := spanExporter(ctx)
	if exporter == nil || err != nil {
		return err
	}
	if s.SampleEvent, err = eventSampler(); err != nil {
		return err
	}
	processor := sdktrace.NewBatchSpanProcessor(exporter)
	shared, named := sdktrace.WithSpanProcessor(processor), sdktrace.WithResource(source)
	s.EventTracers = sdktrace.NewTracerProvider(shared, named, sdktrace.WithSampler(sdktrace.AlwaysSample()))
	s.shutdowns = append(s.shutdowns, processor.Shutdown)
	if otel.GetTracerProvider() == unsetTracers {
		otel.SetTracerProvider(sdktrace.NewTracerProvider(shared, named))
	}
	return nil
}

// Close exports what is left, for a second at most.
func (s *SDK) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushWithin)
	defer cancel()
	var closing sync.WaitGroup
	for _, shutdown := range s.shutdowns {
		closing.Go(func() {
			if err := shutdown(ctx); err != nil {
				otel.Handle(err)
			}
		})
	}
	closing.Wait()
}

// errorLog tells of the SDK's errors once in ten minutes, as a dead collector fails every export.
type errorLog struct{ next atomic.Int64 }

func (l *errorLog) Handle(err error) {
	now := time.Now()
	if next := l.next.Load(); now.Unix() >= next && l.next.CompareAndSwap(next, now.Add(10*time.Minute).Unix()) {
		slog.Warn("telemetry is being lost", "because", err)
	}
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }
