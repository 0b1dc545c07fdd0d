package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	overGRPC = "grpc"
	overHTTP = "http/protobuf"
)

// spanExporter returns nil unless one is asked for.
func spanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch protocol, err := signal("TRACES").protocol("otlp", "none"); protocol {
	case overGRPC:
		return otlptracegrpc.New(ctx)
	case overHTTP:
		return otlptracehttp.New(ctx)
	default:
		return nil, err
	}
}

// metricExporter returns nil unless one is asked for.
func metricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	switch protocol, err := signal("METRICS").protocol("otlp", "prometheus", "none"); protocol {
	case overGRPC:
		return otlpmetricgrpc.New(ctx)
	case overHTTP:
		return otlpmetrichttp.New(ctx)
	default:
		return nil, err
	}
}

// signal is TRACES or METRICS, as in the variables' names.
type signal string

// variables names an OTLP setting of this signal, and then that of all signals.
func (s signal) variables(setting string) [2]string {
	return [2]string{"OTEL_EXPORTER_OTLP_" + string(s) + "_" + setting, "OTEL_EXPORTER_OTLP_" + setting}
}

// lookUp returns the variable that decides a setting.
func (s signal) lookUp(setting string) (name, value string) {
	for _, name = range s.variables(setting) {
		if value = getenv(name); value != "" {
			break
		}
	}
	return name, value
}

// protocol returns how the signal is exported, or "" if it isn't.
func (s signal) protocol(known ...string) (string, error) {
	name := "OTEL_" + string(s) + "_EXPORTER"
	chosen := strings.Fields(strings.ReplaceAll(strings.ToLower(getenv(name)), ",", " "))
	for _, exporter := range chosen {
		if !slices.Contains(known, exporter) {
			return "", fmt.Errorf("%s has %q, but the exporters are %s", name, exporter, strings.Join(known, ", "))
		}
	}
	_, endpoint := s.lookUp("ENDPOINT")
	if wanted := slices.Contains(chosen, "otlp") || len(chosen) == 0 && endpoint != ""; !wanted {
		return "", nil
	}
	name, protocol := s.lookUp("PROTOCOL")
	if protocol = cmp.Or(protocol, overHTTP); protocol != overGRPC && protocol != overHTTP {
		return "", fmt.Errorf("%s is %q, but must be %s or %s", name, protocol, overHTTP, overGRPC)
	}
	if err := cmp.Or(s.checkEndpoints(protocol), s.checkHeaders()); err != nil {
		return "", err
	}
	return protocol, nil
}

// checkEndpoints refuses what the exporters would replace by localhost.
func (s signal) checkEndpoints(protocol string) error {
	for _, name := range s.variables("ENDPOINT") {
		u, err := url.Parse(getenv(name))
		if getenv(name) != "" && (err != nil || u.Host == "" && (protocol != overGRPC || u.Path == "")) {
			return fmt.Errorf("%s must be a URL, such as http://collector:4318", name)
		}
	}
	return nil
}

// checkHeaders refuses what the exporters would drop, and log with its secret.
func (s signal) checkHeaders() error {
	for _, name := range s.variables("HEADERS") {
		if getenv(name) == "" {
			continue
		}
		for header := range strings.SplitSeq(getenv(name), ",") {
			key, value, found := strings.Cut(header, "=")
			if _, err := url.PathUnescape(value); err != nil || !found || strings.ContainsAny(strings.TrimSpace(key), ": ") {
				return fmt.Errorf("%s must be a list of name=value, with percent-encoded values", name)
			}
		}
	}
	return nil
}
