// Command containers starts PostgreSQL and Apache Kafka in containers, and runs the
// command in its arguments with the variables that lead the integration tests to them.
//
// It is a module of its own, so that Holdfast doesn't depend on a container client.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

const (
	postgresPort = "5432/tcp"
	kafkaPort    = "9092/tcp"
	startTimeout = 3 * time.Minute
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "containers:", err)
		os.Exit(1)
	}
}

func run(command []string) (err error) {
	if len(command) == 0 {
		return errors.New("usage: containers COMMAND [ARGUMENT...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	password := rand.Text()
	postgres, err := startPostgres(ctx, password)
	defer func() { err = errors.Join(err, testcontainers.TerminateContainer(postgres)) }()
	if err != nil {
		return fmt.Errorf("start PostgreSQL: %w", err)
	}
	kafka, err := startKafka(ctx)
	defer func() {
		err = errors.Join(err, testcontainers.TerminateContainer(kafka, testcontainers.StopTimeout(0)))
	}()
	if err != nil {
		return fmt.Errorf("start Kafka: %w", err)
	}
	database, databaseErr := postgres.PortEndpoint(ctx, postgresPort, "")
	broker, brokerErr := kafka.PortEndpoint(ctx, kafkaPort, "")
	if err := errors.Join(databaseErr, brokerErr); err != nil {
		return err
	}

	tests := exec.CommandContext(ctx, command[0], command[1:]...)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	tests.Env = append(os.Environ(),
		"HOLDFAST_TEST_POSTGRES_ADDR="+database, "HOLDFAST_TEST_POSTGRES_PASSWORD="+password, "HOLDFAST_TEST_KAFKA_ADDR="+broker)
	return tests.Run()
}

func startPostgres(ctx context.Context, password string) (*testcontainers.DockerContainer, error) {
	return testcontainers.Run(ctx, cmp.Or(os.Getenv("POSTGRES_IMAGE"), "postgres:17"),
		testcontainers.WithExposedPorts(postgresPort),
		testcontainers.WithEnv(map[string]string{"POSTGRES_PASSWORD": password}),
		testcontainers.WithCmd("postgres", "-c", "fsync=off", "-c", "max_connections=400", "-c", "timezone=UTC"),
		// Over TCP, as the server that only initialises the data answers on its socket too.
		testcontainers.WithWaitStrategyAndDeadline(startTimeout,
			wait.ForExec([]string{"pg_isready", "--host=127.0.0.1"}).WithStartupTimeout(startTimeout)),
	)
}

// startKafka has the broker wait for a file with its outside address, which it must
// advertise, but which is known only once the container runs.
func startKafka(ctx context.Context) (*testcontainers.DockerContainer, error) {
	const addressFile = "/tmp/address"
	kafka, err := testcontainers.Run(ctx, cmp.Or(os.Getenv("KAFKA_IMAGE"), "apache/kafka:4.1.0"),
		testcontainers.WithExposedPorts(kafkaPort),
		testcontainers.WithEnv(map[string]string{
			"KAFKA_NODE_ID":                        "1",
			"KAFKA_PROCESS_ROLES":                  "broker,controller",
			"KAFKA_LISTENERS":                      "OUTSIDE://0.0.0.0:9092,INSIDE://127.0.0.1:19092,CONTROLLER://127.0.0.1:9093",
			"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "OUTSIDE:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT",
			"KAFKA_INTER_BROKER_LISTENER_NAME":     "INSIDE",
			"KAFKA_CONTROLLER_LISTENER_NAMES":      "CONTROLLER",
			"KAFKA_CONTROLLER_QUORUM_VOTERS":       "1@127.0.0.1:9093",

			// As on the broker that the tests start by themselves.
			"KAFKA_AUTO_CREATE_TOPICS_ENABLE":                "false",
			"KAFKA_MESSAGE_MAX_BYTES":                        "16777216",
			"KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR":         "1",
			"KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS":             "1",
			"KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "1",
			"KAFKA_TRANSACTION_STATE_LOG_MIN_ISR":            "1",
			"KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS":     "1",
			"KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS":         "0",
			"KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS":             "500",
		}),
		testcontainers.WithCmd("sh", "-c", "until [ -s "+addressFile+" ]; do sleep 0.1; done; "+
			"export KAFKA_ADVERTISED_LISTENERS=OUTSIDE://$(cat "+addressFile+"),INSIDE://127.0.0.1:19092; exec /etc/kafka/docker/run"),
		testcontainers.WithWaitStrategy(wait.ForMappedPort(kafkaPort)),
	)
	if err != nil {
		return kafka, err
	}
	address, err := kafka.PortEndpoint(ctx, kafkaPort, "")
	if err == nil {
		err = kafka.CopyToContainer(ctx, []byte(address), addressFile, 0o644)
	}
	if err == nil {
		err = wait.ForLog("Kafka Server started").WithStartupTimeout(startTimeout).WaitUntilReady(ctx, kafka)
	}
	return kafka, err
}
