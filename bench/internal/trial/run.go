package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/holdfast/holdfast/bench/internal/servers"
	"github.com/holdfast/holdfast/bench/internal/workload"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

const (
	warmUpRecords = 150_000 // what the JVM applies before it is timed
	stopTimeout   = 10 * time.Second
)

// run is a contender's processes, with their database.
type run struct {
	*Runner
	Trial
	topic string
	want  workload.Outcome

	db        *servers.Database
	launched  time.Time
	stopProxy func()
	collector *httptest.Server
	processes []*process.Process
}

// start launches the contender on a topic. The caller closes the run.
func (r *Runner) start(ctx context.Context, t Trial, topic string, want workload.Outcome) (*run, error) {
	db, err := r.servers.NewDatabase(ctx, t.Contender.setup)
	if err != nil {
		return nil, err
	}
	x := &run{Runner: r, Trial: t, topic: topic, want: want, db: db, stopProxy: func() {}}
	if err := x.launch(ctx); err != nil {
		x.close()
		return nil, err
	}
	return x, nil
}

func (x *run) launch(ctx context.Context) error {
	if x.Contender.migrate {
		if err := inbox.Migrate(ctx, x.db.Pool); err != nil {
			return err
		}
	}
	url := x.db.URL
	if x.Distance > 0 {
		addr, stop, err := servers.Delay(url.Host, x.Distance)
		if err != nil {
			return err
		}
		url.Host, x.stopProxy = addr, stop
	}
	password, _ := url.User.Password()
	env := process.Env{
		"DATABASE_URL":       url.String(),
		"JDBC_URL":           fmt.Sprintf("jdbc:postgresql://%s/%s?%s&user=%s&password=%s", url.Host, x.db.Name, url.RawQuery, url.User.Username(), password),
		"KAFKA_BROKERS":      x.servers.Kafka.Addr,
		"KAFKA_TOPICS":       x.topic,
		"KAFKA_GROUP_PREFIX": x.group(""),
		"PARTITIONS":         strconv.Itoa(servers.Partitions),
		"WARM_UP_RECORDS":    strconv.Itoa(min(warmUpRecords, x.want.Records)),
		"HTTP_ADDR":          host.Addr(0),
	}
	if x.options.ProfileDir != "" {
		env["PROFILE"] = filepath.Join(x.options.ProfileDir, x.Setting+"-"+x.Contender.Name)
	}
	if x.Contender.traced {
		x.collector = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
		env["OTEL_EXPORTER_OTLP_ENDPOINT"] = x.collector.URL
	}
	if x.Contender.Holdfast {
		maps.Copy(env, x.options.Env)
	}
	maps.Copy(env, x.Contender.env)

	x.launched = time.Now()
	for range max(1, x.Contender.instances) {
		p, err := process.Start(x.command(env), syscall.SIGKILL)
		if err != nil {
			return err
		}
		x.processes = append(x.processes, p)
	}
	return nil
}

func (x *run) command(env process.Env) *exec.Cmd {
	if x.Contender.program != springJar {
		return x.binaries.Command(path.Base(x.Contender.program), env, x.Contender.args...)
	}
	cmd := exec.Command("java", "-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:-UsePerfData", "-jar", x.jar)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func (x *run) group(name string) string { return x.db.Name + "-" + name }

// usage returns the CPU seconds of the contender's processes, and the largest peak resident set.
func (x *run) usage() (cpu, peakMiB float64, err error) {
	for _, p := range x.processes {
		proc, err := procfs.NewProc(p.PID())
		if err != nil {
			return 0, 0, fmt.Errorf("%w\n%s", err, p.Logs())
		}
		stat, statErr := proc.Stat()
		status, statusErr := proc.NewStatus()
		if err := errors.Join(statErr, statusErr); err != nil {
			return 0, 0, err
		}
		cpu += stat.CPUTime()
		peakMiB = max(peakMiB, float64(status.VmHWM)/(1<<20))
	}
	return cpu, peakMiB, nil
}

// close asks Holdfast to stop, since it writes its profiles then. The peers have nothing to save.
func (x *run) close() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	for _, p := range x.processes {
		if x.Contender.Holdfast {
			_ = p.Stop(ctx) // or else it is killed
		}
		p.Kill()
	}
	if x.collector != nil {
		x.collector.Close()
	}
	x.stopProxy()
	x.db.Drop()
}
