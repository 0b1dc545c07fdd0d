package telemetry

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// eventSampler decides as OTEL_TRACES_SAMPLER says, but before any span is started:
// even one that the SDK drops costs a good part of what an event does.
func eventSampler() (func(parent trace.SpanContext) bool, error) {
	name := cmp.Or(strings.ToLower(getenv("OTEL_TRACES_SAMPLER")), "parentbased_always_on")
	kind, followsParent := strings.CutPrefix(name, "parentbased_")
	var ratio float64
	switch kind {
	case "always_off":
	case "always_on":
		ratio = 1
	case "traceidratio":
		var err error
		text := cmp.Or(getenv("OTEL_TRACES_SAMPLER_ARG"), "1")
		if ratio, err = strconv.ParseFloat(text, 64); err != nil || !(ratio >= 0 && ratio <= 1) {
			return nil, fmt.Errorf("OTEL_TRACES_SAMPLER_ARG is %q, but must be a number from 0 to 1", text)
		}
	default:
		return nil, fmt.Errorf("OTEL_TRACES_SAMPLER is %q, but must be always_on, always_off or traceidratio, with or without parentbased_ in front", name)
	}
	byID := sdktrace.TraceIDRatioBased(ratio)
	return func(parent trace.SpanContext) bool {
		id := parent.TraceID()
		switch {
		case !parent.IsValid():
			binary.BigEndian.PutUint64(id[8:], rand.Uint64())
		case followsParent:
			return parent.IsSampled()
		}
		return byID.ShouldSample(sdktrace.SamplingParameters{ParentContext: context.Background(), TraceID: id}).Decision == sdktrace.RecordAndSample
	}, nil
}
