package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/postgres"
)

func TestCommitsSurviveACrashAndAStop(t *testing.T) {
	ctx := t.Context()
	server, err := postgres.New(ctx, postgres.Options{Settings: map[string]string{"work_mem": "7MB"}})
	require.NoError(t, err)
	defer server.Close()
	db, err := server.NewDatabase(ctx)
	require.NoError(t, err)
	pool, err := db.Pool(ctx)
	require.NoError(t, err)
	defer pool.Close()
	_, err = pool.Exec(ctx, `create table kept as select current_setting('work_mem') as setting`)
	require.NoError(t, err)

	server.Crash()
	require.NoError(t, server.Start(ctx))
	require.Contains(t, server.Logs(), "automatic recovery")
	require.NoError(t, server.Stop(ctx))
	require.NoError(t, server.Start(ctx))
	require.NotContains(t, server.Logs(), "automatic recovery")

	pool.Reset()
	var setting string
	require.NoError(t, pool.QueryRow(ctx, `select setting from kept`).Scan(&setting))
	require.Equal(t, "7MB", setting)

	server.Close()
	require.NoDirExists(t, server.Dir())
}
