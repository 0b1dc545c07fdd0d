// Package scenario lists what the benchmark measures, and the targets that Holdfast must meet.
package scenario

import (
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/bench/internal/trial"
)

// Scenario is one question. A trial that several scenarios need runs once.
type Scenario struct {
	Name    string
	Title   string
	Trials  []trial.Trial
	Targets []Target
}

// Target bounds a metric of one trial, as a multiple of another trial's.
type Target struct {
	Of, Against trial.Trial
	Metric      trial.Metric
	Factor      float64
	AtMost      bool // otherwise at least
}

// Judge returns the ratio of the medians and whether it meets the target, if both were measured.
func (t Target) Judge(results trial.Results) (ratio float64, met, measured bool) {
	ours, haveOurs := results.Median(t.Of.Name(), t.Metric)
	theirs, haveTheirs := results.Median(t.Against.Name(), t.Metric)
	if !haveOurs || !haveTheirs {
		return 0, false, false
	}
	ratio = ours / theirs
	if t.AtMost {
		return ratio, ratio <= t.Factor, true
	}
	return ratio, ratio >= t.Factor, true
}

// Needs returns the scenario's trials, each once: those that its targets compare, and the others.
func (s Scenario) Needs() []trial.Trial {
	var trials []trial.Trial
	for _, target := range s.Targets {
		trials = append(trials, target.Of, target.Against)
	}
	return distinct(append(trials, s.Trials...))
}

// Select returns the trials of the named scenarios and contenders, in order. No names means all.
func Select(scenarios, contenders []string) ([]trial.Trial, error) {
	for _, name := range scenarios {
		if !slices.ContainsFunc(All, func(s Scenario) bool { return s.Name == name }) {
			return nil, fmt.Errorf("there is no scenario %q: see -list", name)
		}
	}
	var trials []trial.Trial
	for _, s := range All {
		if len(scenarios) == 0 || slices.Contains(scenarios, s.Name) {
			trials = append(trials, s.Needs()...)
		}
	}
	for _, name := range contenders {
		if !slices.ContainsFunc(trials, func(t trial.Trial) bool { return t.Contender.Name == name }) {
			return nil, fmt.Errorf("none of these scenarios has a contender %q: see -list", name)
		}
	}
	return slices.DeleteFunc(distinct(trials), func(t trial.Trial) bool {
		return len(contenders) > 0 && !slices.Contains(contenders, t.Contender.Name)
	}), nil
}

func distinct(trials []trial.Trial) []trial.Trial {
	seen := map[string]bool{}
	return slices.DeleteFunc(trials, func(t trial.Trial) bool {
		again := seen[t.Name()]
		seen[t.Name()] = true
		return again
	})
}
