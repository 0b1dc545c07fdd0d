package servers

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/prometheus/procfs"
)

// CPU returns the seconds of CPU that each server has used so far.
func (s *Servers) CPU() (postgres, kafka float64, err error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return 0, 0, err
	}
	children := map[int][]procfs.ProcStat{}
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil { // else it has just ended
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	for _, server := range children[s.address.Owner] {
		switch {
		case server.Comm == "postgres":
			// Backends that have ended are counted in their parent.
			server.UTime += uint(server.CUTime + server.CSTime)
			postgres = server.CPUTime()
			for _, backend := range children[server.PID] {
				postgres += backend.CPUTime()
			}
		case server.Comm == "java" && isBroker(server.PID):
			kafka = server.CPUTime()
		}
	}
	return postgres, kafka, nil
}

// isBroker tells Kafka's JVM from a contender's.
func isBroker(pid int) bool {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	args, _ := p.CmdLine()
	return slices.Contains(args, "kafka.Kafka")
}

// Describe names the hardware and the versions, for the report.
func (s *Servers) Describe(ctx context.Context) (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	var version string
	versionErr := s.admin.QueryRow(ctx, `select split_part(version(), ' ', 2)`).Scan(&version)
	cpus, cpuErr := proc.CPUInfo()
	memory, memoryErr := proc.Meminfo()
	if err := errors.Join(versionErr, cpuErr, memoryErr); err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores (%s), %d GiB, PostgreSQL %s, %s",
		runtime.NumCPU(), cpus[0].ModelName, *memory.MemTotal>>20, version, runtime.Version()), nil
}
