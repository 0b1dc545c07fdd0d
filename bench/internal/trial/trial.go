// Package trial runs a contender as a process of its own, and measures it from outside.
package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/bench/internal/servers"
	"github.com/holdfast/holdfast/bench/internal/workload"
	"github.com/holdfast/holdfast/bench/spring"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

// Kind is what a trial measures.
type Kind int

// The kinds of trial.
const (
	Drain   Kind = iota // how fast a filled topic is applied
	Latency             // how soon single events are visible, while the workload arrives at Load
	Idle                // what starting costs, and then having nothing to do
)

// Trial is one contender in one setting.
type Trial struct {
	Setting   string // trials of one setting can be compared
	Kind      Kind
	Workload  workload.Workload
	Contender Contender
	Distance  time.Duration // added to each round trip to the database
	// HalfOf names the trial at half of whose rate a Latency trial is loaded. Empty: no load.
	HalfOf string
}

// Name identifies the trial's results.
func (t Trial) Name() string { return t.Setting + "/" + t.Contender.Name }

// Options applies to every trial.
type Options struct {
	Events     int           // the length of a workload whose scale is 1
	Timeout    time.Duration // for one run; the longest workloads get a multiple
	Env        process.Env   // added to Holdfast's settings
	ProfileDir string        // where Holdfast writes profiles, if anywhere
}

// Runner runs trials, one at a time.
type Runner struct {
	options  Options
	servers  *servers.Servers
	binaries *process.Binaries
	jar      string
	outcomes map[workload.Workload]workload.Outcome
}

// NewRunner builds the programs that the trials need.
func NewRunner(ctx context.Context, s *servers.Servers, options Options, trials []Trial) (*Runner, error) {
	r := &Runner{options: options, servers: s, outcomes: map[workload.Workload]workload.Outcome{}}
	var err error
	var goPrograms []string
	for _, t := range trials {
		switch program := r.contender(t).program; {
		case program == springJar:
			if r.jar, err = spring.Jar(ctx); err != nil {
				return nil, err
			}
		case !slices.Contains(goPrograms, program):
			goPrograms = append(goPrograms, program)
		}
	}
	if len(goPrograms) > 0 {
		r.binaries, err = process.Build(ctx, goPrograms...)
	}
	return r, err
}

// Close removes the programs.
func (r *Runner) Close() {
	if r.binaries != nil {
		r.binaries.Close()
	}
}

func (r *Runner) contender(t Trial) Contender {
	if r.options.ProfileDir != "" {
		return t.Contender.profiled()
	}
	return t.Contender
}

// Run runs a trial once, in a fresh database. Earlier results set the load of a Latency trial.
func (r *Runner) Run(ctx context.Context, t Trial, earlier Results) (Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(max(1, t.Workload.Scale/3)*float64(r.options.Timeout)))
	defer cancel()
	t.Contender = r.contender(t)
	t.Workload = t.Workload.Sized(r.options.Events)

	switch t.Kind {
	case Latency:
		fullRate, ok := earlier.Median(t.HalfOf, Rate)
		if t.HalfOf != "" && !ok {
			return nil, fmt.Errorf("its load needs a result of %s", t.HalfOf)
		}
		return r.latency(ctx, t, fullRate/2)
	case Idle:
		return r.idle(ctx, t)
	default:
		if t.Contender.backlog != nil {
			return r.relay(ctx, t)
		}
		return r.drain(ctx, t)
	}
}

// fill returns a topic that holds the workload, and what must come of it.
func (r *Runner) fill(ctx context.Context, w workload.Workload) (string, workload.Outcome, error) {
	outcome, ok := r.outcomes[w]
	if !ok {
		outcome = w.Outcome()
		r.outcomes[w] = outcome
	}
	topic, err := r.servers.Fill(ctx, w, outcome.Records)
	return topic, outcome, err
}
