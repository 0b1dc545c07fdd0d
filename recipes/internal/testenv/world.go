// Package testenv runs a recipe as a program, on a database and a topic of its own.
package testenv

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// patience ends a wait that has failed, and says nothing of speed.
const patience = time.Minute

const needs = `The recipes' tests need:
  TEST_DATABASE_URL   a postgres:// URL whose role may create databases and roles
  TEST_KAFKA_BROKERS  a Kafka broker's host:port, where topics may be created
  TEST_HOLDFAST       the absolute path of the program holdfast
To have all three provided, run this in Holdfast's checkout:
  go test ./integration -run TestRecipes`

func need(t *testing.T, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("%s is not set. %s", variable, needs)
	}
	return value
}

// ServerURL leads to the PostgreSQL server.
func ServerURL(t *testing.T) string {
	t.Helper()
	return need(t, "TEST_DATABASE_URL")
}

// World is one test's database, topics and groups. Any error ends the test.
type World struct {
	// Name is unique, and fit for a role or a topic.
	Name  string
	Topic string
	Pool  *pgxpool.Pool
	Admin *kadm.Client
	// Env is given to each program that starts from now on.
	Env Env

	t     *testing.T
	kafka *kgo.Client
}

// New makes an empty database and a topic, which last as long as the test.
func New(t *testing.T) *World {
	t.Helper()
	server, brokers := ServerURL(t), need(t, "TEST_KAFKA_BROKERS")
	w := &World{t: t, Name: "recipe_" + strings.ToLower(rand.Text())}

	database, err := url.Parse(server)
	require.NoError(t, err)
	database.Path = w.Name
	onServer(t, "create database "+w.Name)
	t.Cleanup(func() {
		onServer(t, "drop database "+w.Name+" with (force)")
		onServer(t, "drop role if exists "+w.Name)
	})
	w.Pool, err = pgxpool.New(t.Context(), database.String())
	require.NoError(t, err)
	t.Cleanup(w.Pool.Close)

	w.kafka, err = kgo.NewClient(kgo.SeedBrokers(brokers), kgo.MetadataMinAge(50*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(w.kafka.Close)
	w.Admin = kadm.NewClient(w.kafka)
	w.Topic = w.NewTopic("events")

	w.Env = Env{
		"DATABASE_URL":       database.String(),
		"KAFKA_BROKERS":      brokers,
		"KAFKA_TOPICS":       w.Topic,
		"KAFKA_GROUP_PREFIX": w.Name + ".",
		"HTTP_ADDR":          "127.0.0.1:0",
	}
	return w
}

func onServer(t *testing.T, sql string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context()) // cleanups run after it has ended
	conn, err := pgx.Connect(ctx, ServerURL(t))
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	require.NoError(t, err)
}

// Eventually waits until check reports nothing.
func (w *World) Eventually(check func(*assert.CollectT)) {
	w.t.Helper()
	require.EventuallyWithT(w.t, check, patience, 20*time.Millisecond)
}

// NewRole creates the role w.Name, which has no rights, and returns its DATABASE_URL.
func (w *World) NewRole() string {
	w.t.Helper()
	password := rand.Text()
	w.Exec("create role " + w.Name + " login password '" + password + "'")
	database, err := url.Parse(w.Env["DATABASE_URL"])
	require.NoError(w.t, err)
	database.User = url.UserPassword(w.Name, password)
	return database.String()
}

// Exec runs SQL.
func (w *World) Exec(sql string) {
	w.t.Helper()
	_, err := w.Pool.Exec(w.t.Context(), sql)
	require.NoError(w.t, err)
}

// Expect waits until a query gives these rows, in any order, with " | " between the columns.
// Call Drain first to show that something has not happened.
func (w *World) Expect(query string, want ...string) {
	w.t.Helper()
	w.Eventually(func(c *assert.CollectT) {
		rows, _ := w.Pool.Query(w.t.Context(), query, pgx.QueryExecModeSimpleProtocol)
		got, err := pgx.CollectRows(rows, asText)
		require.NoError(c, err, query)
		assert.ElementsMatch(c, want, got, query)
	})
}

// ExpectUnsettled is Expect for "key | state | reason" of each unsettled event.
func (w *World) ExpectUnsettled(want ...string) {
	w.t.Helper()
	w.Expect(`select key, state, reason from holdfast.unsettled`, want...)
}

func asText(row pgx.CollectableRow) (string, error) {
	var columns []string
	for _, value := range row.RawValues() {
		if value == nil {
			value = []byte("null")
		}
		columns = append(columns, string(value))
	}
	return strings.Join(columns, " | "), nil
}
