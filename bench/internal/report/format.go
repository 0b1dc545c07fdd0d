package report

import (
	"fmt"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/holdfast/holdfast/bench/internal/trial"
)

// english groups thousands.
var english = message.NewPrinter(language.English)

// column is how a metric is shown.
type column struct {
	metric trial.Metric
	title  string
	format string
}

var peakColumn = column{trial.PeakRSS, "Peak MiB", "%.0f"}

var columns = map[trial.Kind][]column{
	trial.Drain: {
		{trial.Records, "Records", "%.0f"},
		{trial.Rate, "Records/s", "%.0f"},
		peakColumn,
		{trial.WAL, "WAL B/event", "%.0f"},
		{trial.Disk, "Disk B/event", "%.0f"},
	},
	trial.Latency: {
		{trial.Load, "Load, records/s", "%.0f"},
		{trial.P50, "Median ms", "%.1f"},
		{trial.P99, "p99 ms", "%.1f"},
		peakColumn,
	},
	trial.Idle: {
		{trial.StartUp, "Start-up ms", "%.0f"},
		{trial.IdleCPU, "Idle CPU, % of a core", "%.1f"},
		{trial.IdleStatements, "Idle statements/s", "%.1f"},
		peakColumn,
	},
}

// Line describes one run.
func Line(t trial.Trial, sample trial.Sample) string {
	var parts []string
	for _, c := range columns[t.Kind] {
		parts = append(parts, c.title+" "+english.Sprintf(c.format, sample[c.metric]))
	}
	if t.Kind == trial.Drain {
		parts = append(parts, fmt.Sprintf("%.2f s, with CPU s: contender %.2f, PostgreSQL %.2f, Kafka %.2f",
			sample[trial.Seconds], sample[trial.ContenderCPU], sample[trial.PostgresCPU], sample[trial.KafkaCPU]))
	}
	return strings.Join(parts, " | ")
}

// table renders Markdown. One with no rows is left out.
func table(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	var text strings.Builder
	text.WriteString("\n" + line(header) + "|" + strings.Repeat(" --- |", len(header)) + "\n")
	for _, row := range rows {
		text.WriteString(line(row))
	}
	return text.String()
}
