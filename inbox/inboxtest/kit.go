// Package inboxtest tests handlers on the real engine and a real PostgreSQL, without Kafka.
package inboxtest

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/fault"
)

// Config says what to test, and where.
type Config struct {
	// ServerURL leads to a PostgreSQL server on which databases may be created.
	ServerURL string
	// Consumer declares the consumer. It is called for each start, and should share
	// no memory between them.
	Consumer func() *handlers.Registry
	// Schema is SQL that prepares a new database, unless the consumer has migrations.
	Schema   string
	Settings inbox.Settings
}

// Kit is a consumer on a database of its own. Any error ends the test.
type Kit struct {
	// Pool leads to the database.
	Pool   *pgxpool.Pool
	t      testing.TB
	inbox  *inbox.Inbox
	lane   *inbox.Lane
	config Config
	offset int64
}

// New starts the consumer on a new database, which is dropped when the test ends.
func New(t testing.TB, c Config) *Kit {
	t.Helper()
	k, drop := start(t, c)
	t.Cleanup(drop)
	return k
}

func start(t testing.TB, c Config) (k *Kit, drop func()) {
	t.Helper()
	k, ctx := &Kit{t: t}, context.WithoutCancel(t.Context())
	if c.ServerURL == "" || c.Consumer == nil { // pgx would pick a server by itself
		t.Fatal("inboxtest: Config needs a ServerURL and a Consumer")
	}
	config, err := pgxpool.ParseConfig(c.ServerURL)
	if err != nil {
		t.Fatal("inboxtest: ServerURL is not a valid PostgreSQL connection string") // pgx's error may show the password
	}
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // works behind a pooler too
	server, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	k.must(err)
	name := "inboxtest_" + strings.ToLower(rand.Text())
	_, err = server.Exec(ctx, "create database "+name)
	k.must(err)
	config.ConnConfig.Database = name
	k.Pool, err = pgxpool.NewWithConfig(ctx, config)
	k.must(err)
	drop = func() {
		k.Pool.Close()
		defer server.Close(ctx)
		if _, err := server.Exec(ctx, "drop database "+name+" with (force)"); err != nil {
			t.Errorf("inboxtest: %v", err)
		}
	}
	if c.Settings.Logger == nil {
		c.Settings.Logger = slog.New(slog.DiscardHandler)
	}
	k.config = c
	if _, err = k.Pool.Exec(ctx, c.Schema); err == nil {
		err = k.open()
	}
	if err != nil {
		drop()
	}
	k.must(err)
	return k, drop
}

func (k *Kit) open() (err error) {
	if k.inbox, err = inbox.Open(k.t.Context(), k.Pool, k.config.Consumer(), k.config.Settings); err == nil {
		k.lane, err = k.inbox.NewLane(k.t.Context())
	}
	return err
}

func (k *Kit) must(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatalf("inboxtest: %v", err)
	}
}

// JSON makes a record of each value.
func JSON(values ...string) (records []event.Record) {
	for _, value := range values {
		records = append(records, event.Record{Topic: "test", Value: []byte(value)})
	}
	return records
}

// Deliver delivers records together, and returns what became of each: "applied",
// "duplicate", "ignored", "stale" or "tombstone"; or a state with its reason, such as
// "held predecessor" or "parked conflict". Records get the next offsets.
func (k *Kit) Deliver(records ...event.Record) []string {
	k.t.Helper()
	records = slices.Clone(records)
	for i := range records {
		records[i].Offset, k.offset = k.offset, k.offset+1
	}
	return k.deliver(records)
}

func (k *Kit) deliver(records []event.Record) []string {
	k.t.Helper()
	outcomes := make([]string, len(records))
	var items []*inbox.Item
	var places []int
	for i, record := range records {
		item, err := k.inbox.Decode(k.t.Context(), record, time.Now())
		k.must(err)
		if outcomes[i] = "tombstone"; item != nil {
			items, places = append(items, item), append(places, i)
		}
	}
	for i, outcome := range k.process(items)[:len(places)] {
		outcomes[places[i]] = outcome
	}
	return outcomes
}

// process commits the items and the releases that they start.
func (k *Kit) process(items []*inbox.Item) (outcomes []string) {
	k.t.Helper()
	for len(items) > 0 {
		result, err := k.lane.Process(k.t.Context(), items)
		if fault.Code(err) == rehearsalCode {
			continue
		}
		k.must(err)
		for i := range result.Done {
			outcome, reason := result.Outcome(i)
			outcomes = append(outcomes, strings.TrimSpace(outcome+" "+reason))
		}
		items = append(items[result.Done:], result.Again...)
	}
	return outcomes
}

// Retry gives each retrying event its next attempt now, whatever its back-off, and
// carries out what an [inbox.Operator] has requested.
func (k *Kit) Retry() {
	k.t.Helper()
	_, err := k.Pool.Exec(k.t.Context(), `
		update holdfast.pending set retry_at = now() where retry_at is not null;
		update holdfast.stream set due_at = now() where due_at is not null`)
	k.must(err)
	work, err := k.inbox.Due(k.t.Context())
	k.must(err)
	k.process(work.Items)
}

// Rows runs a query, and returns each row as text with " | " between its columns.
func (k *Kit) Rows(sql string, args ...any) []string {
	k.t.Helper()
	rows, _ := k.Pool.Query(k.t.Context(), sql, append([]any{pgx.QueryResultFormats{pgx.TextFormatCode}}, args...)...)
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var columns []string
		for _, value := range row.RawValues() {
			if value == nil {
				value = []byte("null")
			}
			columns = append(columns, string(value))
		}
		return strings.Join(columns, " | "), nil
	})
	k.must(err)
	return lines
}

// Unsettled returns "event id | state | reason" for each unsettled event.
func (k *Kit) Unsettled() []string {
	k.t.Helper()
	return k.Rows(unsettledSQL)
}

const unsettledSQL = `select event_id, state, reason from holdfast.unsettled order by event_id, reason`
