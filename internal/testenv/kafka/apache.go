package kafka

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

//go:embed pom.xml
var pom []byte

const clusterID = "aG9sZGZhc3QtY2x1c3RlcQ"

// apache is one JVM that is both broker and KRaft controller.
type apache struct {
	javaFlags []string
	config    string
	process   *process.Process
}

// newApache writes the node's configuration and formats its storage.
func newApache(ctx context.Context, dir string, port int, options Options) (*apache, error) {
	jars, err := host.Cached(fmt.Sprintf("kafka-%.4x", sha256.Sum256(pom)), func(dir string) error {
		return fetchJars(ctx, dir)
	})
	if err != nil {
		return nil, err
	}
	controllerPort, err := host.FreePort()
	if err != nil {
		return nil, err
	}
	a := &apache{config: filepath.Join(dir, "server.properties"), javaFlags: []string{
		"-cp", filepath.Join(jars, "*"),
		"-Djava.io.tmpdir=" + dir, "-XX:-UsePerfData", // a killed JVM would leave both behind
		"-Djava.net.preferIPv4Stack=true",
	}}
	if options.FullSpeed {
		a.javaFlags = append(a.javaFlags, "-Xms1g", "-Xmx1g")
	} else {
		a.javaFlags = append(a.javaFlags, "-Xms256m", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
	}

	properties := defaultProperties(dir, host.Addr(port), host.Addr(controllerPort))
	if options.Listener != "" {
		properties["listeners"] += "," + options.Listener
	}
	maps.Copy(properties, options.Properties)
	var config strings.Builder
	for name, value := range properties {
		fmt.Fprintf(&config, "%s=%s\n", name, value)
	}
	if err := os.WriteFile(a.config, []byte(config.String()), 0o600); err != nil {
		return nil, err
	}
	return a, process.Run(ctx, a.java("kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", a.config))
}

func defaultProperties(dir, broker, controller string) map[string]string {
	return map[string]string{
		"process.roles":             "broker,controller",
		"node.id":                   "1",
		"log.dirs":                  filepath.Join(dir, "data"),
		"listeners":                 "PLAINTEXT://" + broker + ",CONTROLLER://" + controller,
		"controller.listener.names": "CONTROLLER",
		"controller.quorum.voters":  "1@" + controller,
		"auto.create.topics.enable": "false",

		// One node holds one copy, and few partitions load quickly.
		"offsets.topic.replication.factor":         "1",
		"offsets.topic.num.partitions":             "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
		"transaction.state.log.num.partitions":     "1",
		"log.cleaner.dedupe.buffer.size":           "8388608",

		"group.initial.rebalance.delay.ms": "0",
		"group.min.session.timeout.ms":     strconv.FormatInt(minSessionTimeout.Milliseconds(), 10),
	}
}

func fetchJars(ctx context.Context, dir string) error {
	path := filepath.Join(dir, "pom.xml")
	if err := os.WriteFile(path, pom, 0o644); err != nil {
		return err
	}
	err := process.Run(ctx, exec.Command("mvn", "--batch-mode", "--quiet", "--file", path,
		"org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies", "-DoutputDirectory="+dir))
	if err != nil {
		return fmt.Errorf("fetch Apache Kafka with Maven: %w", err)
	}
	return nil
}

func (a *apache) java(args ...string) *exec.Cmd {
	return exec.Command("java", slices.Concat(a.javaFlags, args)...)
}

func (a *apache) start(ctx context.Context) error {
	running, err := process.Start(a.java("kafka.Kafka", a.config), syscall.SIGKILL)
	if err != nil {
		return err
	}
	a.process = running
	return running.WaitForLog(ctx, "Kafka Server started")
}

func (a *apache) kill() {
	if a.process != nil {
		a.process.Kill()
	}
}
