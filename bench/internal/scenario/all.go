package scenario

import (
	"time"

	"github.com/holdfast/holdfast/bench/internal/trial"
	"github.com/holdfast/holdfast/bench/internal/workload"
	"github.com/holdfast/holdfast/internal/testenv/history"
)

// MemoryMiB bounds Holdfast's peak resident set in every trial.
const MemoryMiB = 256

// Slow contenders get the start of a topic, so that each run takes seconds.
const (
	short   = 1.0 / 5
	shorter = 1.0 / 25
)

// clean is 10,000 equally likely keys, with nothing repeated, late or failing.
var clean = workload.Workload{History: history.History{Keys: 10_000}}

var (
	uniform = setting{Setting: "uniform", Workload: clean}
	zipf    = shaped("zipf", history.History{Keys: 50_000, Zipf: true, Duplicates: 0.03})
	wide    = shaped("wide", history.History{Keys: 300_000})

	failures   = setting{Setting: "failures", Workload: workload.Workload{History: clean.History, Failing: 0.01}}
	duplicates = shaped("duplicates", history.History{Keys: 10_000, Duplicates: 1}).scaled(0.5)
	reordered  = shaped("reordered", history.History{Keys: 10_000, OutOfOrder: 0.1})
	mixed      = shaped("mixed", history.History{Keys: 10_000, Duplicates: 0.05, OutOfOrder: 0.05})
	oneKey     = shaped("one-key", history.History{Keys: 1})
	idempotent = shaped("idempotency", history.History{Keys: 10_000, IdempotencyIDs: true})

	shared    = setting{Setting: "shared", Workload: clean}.scaled(short)
	long      = setting{Setting: "long", Workload: clean}.scaled(10)
	approvals = setting{Setting: "approvals", Workload: workload.Workload{History: clean.History, Approvals: true}}.scaled(short)
	large     = setting{Setting: "large", Workload: workload.Workload{History: clean.History, Padding: 20_000}}.scaled(shorter)
	distant   = setting{Setting: "distant", Workload: clean, Distance: 2 * time.Millisecond}.scaled(short)

	backlog = setting{Setting: "relay", Workload: clean}

	lone   = setting{Setting: "lone", Kind: trial.Latency, Workload: clean}
	loaded = setting{Setting: "loaded", Kind: trial.Latency, Workload: clean, HalfOf: CleanFold.Name()}
	idle   = setting{Setting: "idle", Kind: trial.Idle, Workload: clean}.scaled(1e-9) // one event
)

// The trials that others are held against.
var (
	CleanFold = uniform.with(trial.Fold)
	Limit     = uniform.with(trial.Limit)

	cleanA = uniform.scaled(shorter).with(trial.A)
)

// All is every scenario, in the order in which they run.
var All = []Scenario{
	{Name: "uniform", Title: "Fold, 10,000 keys", Targets: againstAllPeers(uniform), Trials: []trial.Trial{Limit}},
	{Name: "telemetry", Title: "Metrics and 1% of traces exported", Targets: []Target{faster(uniform.with(trial.Traced), 0.9, CleanFold)}},
	{Name: "queued", Title: "Queued SQL", Targets: []Target{
		faster(uniform.with(trial.Queued), 10, cleanA),
		faster(uniform.with(trial.Queued), 0.8, uniform.with(trial.C)),
	}},
	{Name: "plain", Title: "Plain SQL", Targets: []Target{faster(uniform.scaled(short).with(trial.Plain), 3, cleanA)}},
	{Name: "zipf", Title: "Fold, 50,000 Zipf keys, 3% duplicates", Targets: againstAllPeers(zipf)},
	{Name: "wide", Title: "Fold, 300,000 keys", Targets: []Target{
		faster(wide.with(trial.Fold), 15, wide.scaled(shorter).with(trial.A)),
		faster(wide.with(trial.Fold), 1, wide.with(trial.C)),
	}},

	againstClean(failures, "1% of events fail", 0.5),
	againstClean(duplicates, "Half are duplicates", 0.5),
	againstClean(reordered, "10% are out of order", 0.5),
	{Name: "mixed", Title: "5% duplicates and 5% out of order", Trials: []trial.Trial{mixed.with(trial.Fold)}},
	againstClean(oneKey, "One key has them all", 0.5),
	againstClean(idempotent, "Each has an `idempotency_id`", 0.5),

	{Name: "shared", Title: "Rows shared between keys", Targets: []Target{
		faster(shared.with(trial.FourLanes), 0.8, shared.with(trial.OneLane)),
		faster(shared.with(trial.TwoInstances), 0.8, shared.with(trial.OneLane)),
	}},
	{Name: "relay", Title: "The outbox's relay, on a backlog", Targets: []Target{
		faster(backlog.scaled(short).with(trial.Relay), 2, backlog.scaled(shorter/2).with(trial.Forwarder)),
	}},
	{Name: "latency", Title: "A lone event, produce to visible",
		Targets: []Target{{Of: lone.with(trial.Fold), Against: lone.with(trial.A), Metric: trial.P50, Factor: 2, AtMost: true}},
		Trials:  []trial.Trial{CleanFold, loaded.with(trial.Fold)},
	},

	{Name: "approvals", Title: "approval-view's three consumers", Trials: []trial.Trial{approvals.with(trial.ApprovalView)}},
	{Name: "large", Title: "20 KB payloads", Trials: []trial.Trial{large.with(trial.Fold), large.with(trial.C)}},
	{Name: "distant", Title: "A database 2 ms away", Trials: []trial.Trial{
		distant.with(trial.Fold), distant.with(trial.Queued), distant.with(trial.C),
		distant.scaled(1.0 / 50).with(trial.Plain), distant.scaled(1.0 / 50).with(trial.A),
	}},
	{Name: "idle", Title: "Start-up, then idle", Trials: []trial.Trial{idle.with(trial.Fold)}},
	againstClean(long, "Ten times the events", 0.7),
}

// setting is a trial that lacks its contender.
type setting trial.Trial

func shaped(name string, shape history.History) setting {
	return setting{Setting: name, Workload: workload.Workload{History: shape}}
}

func (s setting) scaled(factor float64) setting {
	s.Workload = s.Workload.Scaled(factor)
	return s
}

func (s setting) with(contender trial.Contender) trial.Trial {
	s.Contender = contender
	return trial.Trial(s)
}

func faster(ours trial.Trial, factor float64, theirs trial.Trial) Target {
	return Target{Of: ours, Against: theirs, Metric: trial.Rate, Factor: factor}
}

func againstAllPeers(s setting) []Target {
	fold := s.with(trial.Fold)
	return []Target{
		faster(fold, 20, s.scaled(shorter).with(trial.A)),
		faster(fold, 2, s.with(trial.B)),
		faster(fold, 2, s.with(trial.C)),
		faster(fold, 1, s.with(trial.D)),
	}
}

func againstClean(s setting, title string, factor float64) Scenario {
	return Scenario{Name: s.Setting, Title: title, Targets: []Target{faster(s.with(trial.Fold), factor, CleanFold)}}
}
