package cli

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/outboxdb"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/outbox"
)

func TestOutboxCommands(t *testing.T) {
	ctx, pool := t.Context(), pgtest.Pool(t)
	t.Setenv("DATABASE_URL", pool.Config().ConnString())
	expect := func(wantCode int, want string, args ...string) {
		t.Helper()
		out, code := typed(t, "", args...)
		assert.Contains(t, out, want, args)
		assert.Equal(t, wantCode, code, args)
	}
	expect(0, "No unsendable messages", "outbox", "list")
	expect(0, "up to date", "migrate")
	for i, key := range []string{"A\x1b", "B"} {
		require.NoError(t, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			_, err := outbox.Send(ctx, tx, outbox.Message{Topic: "t", Key: key})
			return err
		}))
		require.NoError(t, outboxdb.NewQueue(pool).Refuse(ctx, "t", int64(i+1), "MESSAGE_TOO_LARGE"))
	}

	expect(0, "2 unsendable", "status")
	expect(0, `A\x1b`, "outbox", "list")
	expect(0, `"reason": "MESSAGE_TOO_LARGE"`, "outbox", "list", "--json")
	expect(exitUsage, "why", "outbox", "retry")
	expect(exitUsage, "pick the messages", "outbox", "discard", "--why", "all")
	expect(exitNotFound, "nothing matches", "outbox", "retry", "--key", "C", "--why", "a slip")
	expect(0, "Would retry 2 messages", "outbox", "retry", "--dry-run")
	expect(0, "Discarded 1 message", "outbox", "discard", "--key", "B", "--why", "a test")
	expect(0, "Asked for a retry of 1 message", "outbox", "retry", "--why", "raised the limit")
	expect(0, "raised the limit", "history")
	expect(0, "1 message unsent", "status")
}
