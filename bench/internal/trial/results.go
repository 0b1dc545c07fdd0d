package trial

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Metric is a quantity that a run measures. Its value is its name in the results file.
type Metric string

// The metrics.
const (
	Records      Metric = "records"
	Seconds      Metric = "seconds"
	Rate         Metric = "records_per_second"
	PeakRSS      Metric = "peak_rss_mib"
	ContenderCPU Metric = "contender_cpu_seconds"
	PostgresCPU  Metric = "postgres_cpu_seconds"
	KafkaCPU     Metric = "kafka_cpu_seconds"
	WAL          Metric = "wal_bytes_per_event"
	Disk         Metric = "disk_bytes_per_event"

	Load Metric = "load_records_per_second"
	P50  Metric = "p50_ms"
	P99  Metric = "p99_ms"

	StartUp        Metric = "start_up_ms"
	IdleCPU        Metric = "idle_cpu_percent"
	IdleStatements Metric = "idle_statements_per_second"
)

// Sample is what one run measured.
type Sample map[Metric]float64

// Results is every run of every trial, at one size.
type Results struct {
	Events  int                 `json:"events"`
	Machine string              `json:"machine"`
	Samples map[string][]Sample `json:"samples"` // by the trial's name
}

// ReadResults reads a results file. A missing one gives no results.
func ReadResults(path string) (Results, error) {
	results := Results{Samples: map[string][]Sample{}}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return results, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &results)
	}
	return results, err
}

// Write replaces a results file.
func (r Results) Write(path string) error {
	content, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, append(content, '\n'), 0o644)
}

// Values returns a metric of each of a trial's runs, in rising order.
func (r Results) Values(trial string, metric Metric) []float64 {
	var values []float64
	for _, sample := range r.Samples[trial] {
		if value, ok := sample[metric]; ok {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

// Median returns the median of a metric over a trial's runs, if there are any.
func (r Results) Median(trial string, metric Metric) (float64, bool) {
	values := r.Values(trial, metric)
	if len(values) == 0 {
		return 0, false
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2, true
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
