package trial

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/bench/internal/servers"
)

const idleTime = 5 * time.Second

// idle times a start on an empty database, up to the first effect, and then watches the contender rest.
func (r *Runner) idle(ctx context.Context, t Trial) (Sample, error) {
	topic, want, err := r.fill(ctx, t.Workload)
	if err != nil {
		return nil, err
	}
	t.Contender.setup += ";" + servers.CountStatements
	x, err := r.start(ctx, t, topic, want)
	if err != nil {
		return nil, err
	}
	defer x.close()

	joined, err := x.awaitJoin(ctx)
	if err != nil {
		return nil, err
	}
	assigned, err := x.awaitPartitions(ctx)
	if err != nil {
		return nil, err
	}
	visible, err := x.awaitEnd(ctx)
	if err != nil {
		return nil, err
	}
	// The wait in between is the broker's setting.
	startUp := joined.Sub(x.launched) + visible.Sub(assigned)
	if err := x.verify(ctx); err != nil {
		return nil, err
	}

	cpuBefore, _, cpuBeforeErr := x.usage()
	before, beforeErr := x.db.Statements(ctx)
	time.Sleep(idleTime)
	cpu, peak, cpuErr := x.usage()
	statements, err := x.db.Statements(ctx)
	return Sample{
		StartUp:        milliseconds(startUp),
		IdleCPU:        100 * (cpu - cpuBefore) / idleTime.Seconds(),
		IdleStatements: (statements - before) / idleTime.Seconds(),
		PeakRSS:        peak,
	}, errors.Join(cpuBeforeErr, beforeErr, cpuErr, err)
}
