package trial

import (
	"context"
	"errors"
	"time"
)

// drain times a contender from getting its partitions to its last effect.
func (r *Runner) drain(ctx context.Context, t Trial) (Sample, error) {
	topic, want, err := r.fill(ctx, t.Workload)
	if err != nil {
		return nil, err
	}
	x, err := r.start(ctx, t, topic, want)
	if err != nil {
		return nil, err
	}
	defer x.close()

	if _, err := x.awaitJoin(ctx); err != nil {
		return nil, err
	}
	before, err := x.counters(ctx) // while the broker makes the group wait
	if err != nil {
		return nil, err
	}
	began, err := x.awaitPartitions(ctx)
	if err != nil {
		return nil, err
	}
	ended, err := x.awaitEnd(ctx)
	if err != nil {
		return nil, err
	}
	sample, err := x.drained(ctx, before, want.Events, want.Records, ended.Sub(began))
	if err != nil {
		return nil, err
	}
	return sample, x.verify(ctx)
}

// drained returns the sample of a finished drain, given the counters at its start.
func (x *run) drained(ctx context.Context, before Sample, events, records int, took time.Duration) (Sample, error) {
	sample, err := x.counters(ctx)
	if err != nil {
		return nil, err
	}
	for _, counter := range []Metric{ContenderCPU, PostgresCPU, KafkaCPU, WAL, Disk} {
		sample[counter] -= before[counter]
	}
	sample[WAL] /= float64(events)
	sample[Disk] /= float64(events)
	sample[Records] = float64(records)
	sample[Seconds] = took.Seconds()
	sample[Rate] = sample[Records] / sample[Seconds]
	return sample, nil
}

// counters reads what has been used so far.
func (x *run) counters(ctx context.Context) (Sample, error) {
	cpu, peak, usageErr := x.usage()
	postgres, kafka, serversErr := x.servers.CPU()
	wal, disk, writtenErr := x.db.Written(ctx)
	return Sample{ContenderCPU: cpu, PeakRSS: peak, PostgresCPU: postgres, KafkaCPU: kafka, WAL: wal, Disk: disk},
		errors.Join(usageErr, serversErr, writtenErr)
}
