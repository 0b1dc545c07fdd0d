// Package kafka runs a temporary broker on loopback: franz-go's kfake inside this process or, with
// HOLDFAST_TEST_KAFKA=apache, one node of Apache Kafka, which needs Java 17 and Maven.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

// Kind is an implementation of the Kafka protocol.
type Kind string

// The kinds of broker.
const (
	Fake   Kind = "kfake"
	Apache Kind = "apache"
)

const (
	startTimeout = 3 * time.Minute
	// minSessionTimeout lets tests see a dead member replaced without a long wait.
	minSessionTimeout = 500 * time.Millisecond
)

// Options configures a broker. The zero value suits tests.
type Options struct {
	// Kind defaults to HOLDFAST_TEST_KAFKA, and then to Fake.
	Kind Kind
	// Properties are server properties. They override the defaults; kfake knows only a few.
	Properties map[string]string
	// FullSpeed gives Apache Kafka the optimising compiler and more memory, for benchmarks.
	// Without it the JVM is tuned to start quickly.
	FullSpeed bool
	// Listener is one more for Apache Kafka, such as SASL_PLAINTEXT://127.0.0.1:9093.
	Listener string
}

// node is what the two kinds do differently. Both keep their port and data between starts.
type node interface {
	start(ctx context.Context) error
	kill()
}

// Broker is a cluster of one node. Kill, Restart and Close must not run concurrently with each other.
type Broker struct {
	// Addr is the value for KAFKA_BROKERS.
	Addr string
	Kind Kind
	// Admin is for what Broker has no method for.
	Admin *kadm.Client

	dir  *host.Dir
	node node
}

// New starts a broker and waits until it answers.
func New(ctx context.Context, options Options) (*Broker, error) {
	port, err := host.FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := host.TempDir("kafka")
	if err != nil {
		return nil, err
	}
	b := &Broker{
		Addr: host.Addr(port),
		Kind: cmp.Or(options.Kind, Kind(os.Getenv("HOLDFAST_TEST_KAFKA")), Fake),
		dir:  dir,
	}
	if err := b.open(ctx, port, options); err != nil {
		b.Close()
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	return b, nil
}

// Attach stands for Apache Kafka that runs elsewhere. It can't be killed or restarted.
func Attach(ctx context.Context, addr string) (*Broker, error) {
	dir, err := host.TempDir("kafka")
	if err != nil {
		return nil, err
	}
	b := &Broker{Addr: addr, Kind: Apache, dir: dir, node: elsewhere{}}
	client, err := b.Client()
	if err == nil {
		b.Admin = kadm.NewClient(client)
		err = b.start(ctx)
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("reach Kafka at %s: %w", addr, err)
	}
	return b, nil
}

type elsewhere struct{}

func (elsewhere) start(context.Context) error { return nil }
func (elsewhere) kill()                       {}

func (b *Broker) open(ctx context.Context, port int, options Options) error {
	client, err := b.Client()
	if err != nil {
		return err
	}
	b.Admin = kadm.NewClient(client)

	switch b.Kind {
	case Fake:
		b.node = newFake(b.dir.Path, port, options)
	case Apache:
		apache, err := newApache(ctx, b.dir.Path, port, options)
		if err != nil {
			return err
		}
		b.node = apache
	default:
		return fmt.Errorf("HOLDFAST_TEST_KAFKA is %q, but must be %q or %q", b.Kind, Fake, Apache)
	}
	return b.start(ctx)
}

// start waits for the group coordinator too, which Apache Kafka loads only after it takes requests.
func (b *Broker) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := b.node.start(ctx); err != nil {
		return err
	}
	return host.Until(ctx, func(ctx context.Context) error {
		_, err := b.commits(ctx, "nobody")
		return err
	})
}

// Client returns a new client of this broker. The caller closes it.
func (b *Broker) Client(options ...kgo.Opt) (*kgo.Client, error) {
	// Topics come and go quickly here, so cached metadata mustn't last.
	defaults := []kgo.Opt{kgo.SeedBrokers(b.Addr), kgo.MetadataMinAge(50 * time.Millisecond)}
	return kgo.NewClient(append(defaults, options...)...)
}

// Fake returns the running kfake cluster, for its control hooks, or nil on Apache Kafka.
func (b *Broker) Fake() *kfake.Cluster {
	if fake, ok := b.node.(*fake); ok {
		return fake.cluster
	}
	return nil
}

// Kill ends the broker, Apache Kafka with SIGKILL. Its data stays for Restart.
func (b *Broker) Kill() { b.node.kill() }

// Restart kills the broker if it runs, and starts it with the same address and data.
func (b *Broker) Restart(ctx context.Context) error {
	b.Kill()
	return b.start(ctx)
}

// Close ends the broker and removes its data.
func (b *Broker) Close() {
	if b.Admin != nil {
		b.Admin.Close()
	}
	if b.node != nil {
		b.Kill()
	}
	b.dir.Remove()
}
