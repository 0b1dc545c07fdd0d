// Package pgtest gives each test an empty database, on one real server per test binary.
package pgtest

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/postgres"
)

var shared struct {
	once   sync.Once
	server *postgres.Server
	err    error
}

// Main runs the tests, then stops the server if one of them needed it. Call it from TestMain.
func Main(m *testing.M) {
	m.Run() // the test binary exits with its result once TestMain returns
	if shared.server != nil {
		shared.server.Close()
	}
}

// URL returns the address of an empty database that lasts as long as the test.
func URL(t testing.TB) string {
	t.Helper()
	return database(t).URL
}

// Pool returns a pool on an empty database. Both last as long as the test.
func Pool(t testing.TB) *pgxpool.Pool {
	t.Helper()
	pool, err := database(t).Pool(context.Background())
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func database(t testing.TB) postgres.Database {
	t.Helper()
	ctx := context.Background()
	shared.once.Do(func() { shared.server, shared.err = postgres.New(ctx, postgres.Options{}) })
	require.NoError(t, shared.err)
	db, err := shared.server.NewDatabase(ctx)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, shared.server.DropDatabase(ctx, db)) })
	return db
}
