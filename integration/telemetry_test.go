package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

// scrapes waits until /metrics has a line for each pattern, in which C stands for the consumer's label.
func (w *world) scrapes(addr string, patterns ...string) {
	w.t.Helper()
	w.eventually(func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/metrics", nil)
		require.NoError(w.t, err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		for _, pattern := range patterns {
			pattern = strings.Replace(pattern, "C", `consumer="`+w.program+`"`, 1)
			if err == nil && !regexp.MustCompile("(?m)^"+pattern+"$").Match(page) {
				err = fmt.Errorf("no line is %s in:\n%s", pattern, page)
			}
		}
		return err
	})
}

func TestMetricsShowStuckKeysWhileLagIsZero(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	port, err := host.FreePort()
	require.NoError(t, err)
	addr := host.Addr(port)
	var traced atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "process "+w.topic) {
			traced.Store(true)
		}
	}))
	defer collector.Close()
	instance := w.start(process.Env{"HTTP_ADDR": addr, "OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL})

	created := sample.Created("A", 1).JSON()
	w.sendTo(0, created, created, sample.Increased("A", 3, 1).JSON(), []byte("not JSON"), nil)
	w.scrapes(addr,
		`holdfast_events_total{C,outcome="applied"} 1`,
		`holdfast_events_total{C,outcome="duplicate"} 1`,
		`holdfast_events_total{C,outcome="tombstone"} 1`,
		`holdfast_events_total{C,outcome="held",reason="predecessor"} 1`,
		`holdfast_events_total{C,outcome="parked",reason="malformed"} 1`,
		`holdfast_unsettled{C,reason="predecessor",state="held"} 1`,
		`holdfast_unsettled_oldest_age_seconds{C,reason="predecessor",state="held"} \d+\.\d+`,
		`holdfast_lag{C,partition="0",topic=".*"} 0`,
		`holdfast_batch_size_sum{C} 4`,
		`holdfast_batch_duration_seconds_count{C} [1-4]`,
		`holdfast_batch_rollbacks_total{C} \d+`,
		`holdfast_delay_seconds_count{C} [1-4]`,
		`holdfast_ready{C} 1`)

	unlock := w.lock("holdfast.pending") // which stops the count as well as the lanes
	w.sendTo(0, sample.Increased("A", 2, 1).JSON())
	w.scrapes(addr, `holdfast_lag{C,partition="0",topic=".*"} 1`, `holdfast_ready{C} 0`, `holdfast_unsettled{C,reason="predecessor",state="held"} 1`)
	unlock()
	w.scrapes(addr,
		`holdfast_events_total{C,outcome="applied"} 3`,
		`holdfast_unsettled{C,reason="predecessor",state="held"} 0`,
		`holdfast_unsettled_oldest_age_seconds{C,reason="predecessor",state="held"} 0`)
	w.stop(instance)
	assert.True(t, traced.Load(), "the collector has the spans once the process has stopped")
}

func TestAWrongKafkaLoginStopsTheStart(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "app", "right-s3cret"))
	require.NoError(t, err)
	defer cluster.Close()
	logs := newWorld(t, stockProjector).refused(process.Env{
		"KAFKA_BROKERS": cluster.ListenAddrs()[0], "KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
		"KAFKA_SASL_USERNAME": "app", "KAFKA_SASL_PASSWORD": "wrong-s3cret",
	})
	assert.Contains(t, logs, "KAFKA_SASL_PASSWORD")
	assert.NotContains(t, logs, "s3cret")
}
