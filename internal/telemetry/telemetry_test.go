package telemetry_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"

	"github.com/holdfast/holdfast/internal/telemetry"
)

// start takes variables as NAME=value, without their OTEL_.
func start(t *testing.T, variables string) (*telemetry.SDK, error) {
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
	return telemetry.Start(t.Context())
}

// run records a span and a measurement, and exports them if it may.
func run(t *testing.T, variables string) {
	sdk, err := start(t, variables)
	require.NoError(t, err)
	defer sdk.Close()
	if sdk.EventTracers != nil {
		_, span := sdk.EventTracers.Tracer("test").Start(t.Context(), "span")
		span.End()
	}
	if sdk.MeterProvider != nil {
		counter, err := sdk.MeterProvider.Meter("test").Int64Counter("count")
		require.NoError(t, err)
		counter.Add(t.Context(), 1)
	}
}

// httpCollector returns its URL, and the paths that it is sent to.
func httpCollector(t *testing.T) (string, chan string) {
	paths := make(chan string, 16)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path }))
	t.Cleanup(server.Close)
	return server.URL, paths
}

func TestWhatIsExported(t *testing.T) {
	for variables, want := range map[string][]string{
		"EXPORTER_OTLP_ENDPOINT=URL":                                            {"/v1/traces", "/v1/metrics"},
		"EXPORTER_OTLP_TRACES_ENDPOINT=URL/spans":                               {"/spans"},
		"EXPORTER_OTLP_ENDPOINT=URL TRACES_EXPORTER=none":                       {"/v1/metrics"},
		"EXPORTER_OTLP_ENDPOINT=URL METRICS_EXPORTER=prometheus":                {"/v1/traces"},
		"EXPORTER_OTLP_ENDPOINT=URL SDK_DISABLED=true":                          nil,
		"EXPORTER_OTLP_METRICS_ENDPOINT=URL/m METRICS_EXPORTER=prometheus,otlp": {"/m"},
	} {
		t.Run(variables, func(t *testing.T) {
			url, paths := httpCollector(t)
			run(t, strings.ReplaceAll(variables, "URL", url))
			var got []string
			for len(paths) > 0 {
				got = append(got, <-paths)
			}
			assert.ElementsMatch(t, want, got)
		})
	}
}

type grpcCollector struct {
	collector.UnimplementedTraceServiceServer
	exports atomic.Int32
}

func (c *grpcCollector) Export(context.Context, *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	c.exports.Add(1)
	return new(collector.ExportTraceServiceResponse), nil
}

func TestGRPC(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, spans := grpc.NewServer(), new(grpcCollector)
	collector.RegisterTraceServiceServer(server, spans)
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	defer server.Stop()
	run(t, "EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_ENDPOINT=http://"+listener.Addr().String())
	assert.EqualValues(t, 1, spans.exports.Load())
}

func TestWithoutVariablesThereAreOnlyMetricsToScrape(t *testing.T) {
	sdk, err := start(t, "")
	require.NoError(t, err)
	defer sdk.Close()
	assert.Nil(t, sdk.EventTracers)
	assert.HTTPBodyContains(t, sdk.Metrics.ServeHTTP, http.MethodGet, "/metrics", nil, `service_name="telemetry.test"`)
}

func TestAWrongVariableIsNamed(t *testing.T) {
	url, _ := httpCollector(t)
	for _, variable := range []string{
		"TRACES_EXPORTER=zipkin", "EXPORTER_OTLP_PROTOCOL=http/json", "EXPORTER_OTLP_TRACES_ENDPOINT=collector:4318",
		"EXPORTER_OTLP_HEADERS=authorization:s3cret", "TRACES_SAMPLER=some", "TRACES_SAMPLER_ARG=1%", "RESOURCE_ATTRIBUTES=team",
	} {
		name, _, _ := strings.Cut(variable, "=")
		t.Run(name, func(t *testing.T) {
			_, err := start(t, "EXPORTER_OTLP_ENDPOINT="+url+" TRACES_SAMPLER=traceidratio "+variable)
			require.ErrorContains(t, err, "OTEL_"+name)
			assert.NotContains(t, err.Error(), "s3cret")
		})
	}
}

func TestEventsAreSampledAsTheVariablesSay(t *testing.T) {
	url, _ := httpCollector(t)
	sdk, err := start(t, "EXPORTER_OTLP_ENDPOINT="+url+" TRACES_SAMPLER=parentbased_traceidratio TRACES_SAMPLER_ARG=0.01")
	require.NoError(t, err)
	defer sdk.Close()
	parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}})
	assert.False(t, sdk.SampleEvent(parent))
	assert.True(t, sdk.SampleEvent(parent.WithTraceFlags(trace.FlagsSampled)))
	sampled := 0
	for range 100_000 {
		if sdk.SampleEvent(trace.SpanContext{}) {
			sampled++
		}
	}
	assert.InDelta(t, 1000, sampled, 300)
}
