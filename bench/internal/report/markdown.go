// Package report turns results into Markdown tables and a plot.
package report

import (
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/bench/internal/scenario"
	"github.com/holdfast/holdfast/bench/internal/trial"
)

// Markdown reports on the trials that have results: first their targets, then their figures.
func Markdown(results trial.Results, trials []trial.Trial) string {
	trials = measured(results, trials)
	return english.Sprintf("Medians at a size of %d events, on %s.\n", results.Events, results.Machine) +
		targets(results, trials) +
		figures(results, trials, trial.Drain) +
		figures(results, trials, trial.Latency) +
		figures(results, trials, trial.Idle)
}

func measured(results trial.Results, trials []trial.Trial) []trial.Trial {
	return slices.DeleteFunc(slices.Clone(trials), func(t trial.Trial) bool { return len(results.Samples[t.Name()]) == 0 })
}

func targets(results trial.Results, trials []trial.Trial) string {
	var rows [][]string
	for _, s := range scenario.All {
		for _, target := range s.Targets {
			ratio, met, ok := target.Judge(results)
			if !ok || !slices.ContainsFunc(trials, func(t trial.Trial) bool { return t.Name() == target.Of.Name() }) {
				continue
			}
			bound := "at least"
			if target.AtMost {
				bound = "at most"
			}
			rows = append(rows, []string{
				s.Title, fmt.Sprintf("`%s` against `%s`", target.Of.Name(), target.Against.Name()),
				fmt.Sprintf("%s %gx", bound, target.Factor), fmt.Sprintf("%.2fx", ratio), verdict(met),
			})
		}
	}
	if name, peak := worstPeak(results, trials); name != "" {
		rows = append(rows, []string{
			"Peak memory", fmt.Sprintf("the highest of any run, in `%s`", name),
			fmt.Sprintf("at most %d MiB", scenario.MemoryMiB), fmt.Sprintf("%.0f MiB", peak), verdict(peak <= scenario.MemoryMiB),
		})
	}
	return table([]string{"Work", "Compared", "Target", "Measured", "Verdict"}, rows)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func worstPeak(results trial.Results, trials []trial.Trial) (name string, worst float64) {
	for _, t := range trials {
		for _, peak := range results.Values(t.Name(), trial.PeakRSS) {
			if t.Contender.Holdfast && peak > worst {
				name, worst = t.Name(), peak
			}
		}
	}
	return name, worst
}

func figures(results trial.Results, trials []trial.Trial, kind trial.Kind) string {
	header := []string{"Trial", "Runs"}
	for _, c := range columns[kind] {
		header = append(header, c.title)
	}
	if kind == trial.Drain {
		header = append(header, "Slowest to fastest run", "Share of the limit")
	}

	var rows [][]string
	for _, t := range trials {
		if t.Kind != kind {
			continue
		}
		row := []string{"`" + t.Name() + "`", fmt.Sprint(len(results.Samples[t.Name()]))}
		for _, c := range columns[kind] {
			median, _ := results.Median(t.Name(), c.metric)
			row = append(row, english.Sprintf(c.format, median))
		}
		if kind == trial.Drain {
			rates := results.Values(t.Name(), trial.Rate)
			row = append(row, english.Sprintf("%.0f to %.0f", rates[0], rates[len(rates)-1]), shareOfLimit(results, t))
		}
		rows = append(rows, row)
	}
	return table(header, rows)
}

func shareOfLimit(results trial.Results, t trial.Trial) string {
	share, _, ok := scenario.Target{Of: t, Against: scenario.Limit, Metric: trial.Rate}.Judge(results)
	if !ok {
		return ""
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}
