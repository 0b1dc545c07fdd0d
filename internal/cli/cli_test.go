package cli

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers/stock"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// typed runs a command line, and returns all that it printed and its exit code.
func typed(t *testing.T, stdin string, args ...string) (string, int) {
	var out strings.Builder
	code := Run(t.Context(), args, strings.NewReader(stdin), &out, &out)
	return out.String(), code
}

// stuck points DATABASE_URL at a stock projector that has received these events.
func stuck(t *testing.T, events ...sample.Event) {
	pool := pgtest.Pool(t)
	t.Setenv("DATABASE_URL", pool.Config().ConnString())
	in, err := inbox.Open(t.Context(), pool, stock.Consumer(), inbox.Settings{})
	require.NoError(t, err)
	lane, err := in.NewLane(t.Context())
	require.NoError(t, err)
	for i, e := range events {
		item, err := in.Decode(t.Context(), event.Record{Topic: "t", Offset: int64(i), Key: []byte(e.Key), Value: e.JSON()}, time.Now())
		require.NoError(t, err)
		_, err = lane.Process(t.Context(), []*inbox.Item{item})
		require.NoError(t, err)
	}
}

func TestExitCodesAndMessages(t *testing.T) {
	stuck(t, sample.Created("A", 1), sample.Decreased("A", 2, 5), sample.Increased("A", 3, 1), sample.Deleted("A", 1), sample.Created("B", 1))
	for _, c := range []struct {
		line string
		code int
		says string
	}{
		{"status", 0, "holdfast retry --consumer stock-projector"},
		{"list --since 2d --state held", 0, "waits for sequence 2"},
		{"list --limit 1", 0, "1 of 3 shown"},
		{"show B", 0, "Settled up to sequence 1; nothing waits."},
		{"show --event-id A1", 0, "First copy"},
		{"discard --key A --dry-run", 0, "Would discard 3 events"},
		{"history", 0, "No action"},
		{"pause --consumer stock-projector --why maintenance --who ops", 0, "Paused 1 consumer"},
		{"history --json", 0, `"who": "ops"`},
		{"seed --consumer new --order latest,separate-sequences --query values('A',1,'P') --why adoption", 0, "Seeded 1 key"},
		{"show A --consumer new", 0, "Producer: P"},
		{"__complete list --consumer s", 0, "stock-projector"},
		{"statsu", exitUsage, "status"},
		{"skip --key A", exitUsage, "--why"},
		{"skip --why everything", exitUsage, "can't be undone"},
		{"skip --consumer stock-projector --key= --why unset", exitUsage, "empty"},
		{"list --since 2027-01-02", exitUsage, "zone"},
		{"list --reason faild", exitUsage, "unknown_type"},
		{"seek --consumer stock-projector --why x", exitUsage, `"to"`},
		{"seek --consumer stock-projector --to -1 --why x", exitUsage, "earliest"},
		{"status --consumer stock", exitNotFound, "stock-projector"},
		{"show Z", exitNotFound, "--key Z"},
		{"retry --key Z --why x", exitNotFound, "nothing matches"},
		{"retry --key A --why x", exitLeftAlone, "--force"},
	} {
		out, code := typed(t, "", strings.Fields(c.line)...)
		assert.Equal(t, c.code, code, c.line)
		assert.Contains(t, out, c.says, c.line)
	}
}

func TestAnEmptyDatabaseNamesMigrate(t *testing.T) {
	t.Setenv("DATABASE_URL", pgtest.URL(t))
	out, code := typed(t, "", "status")
	assert.Equal(t, exitFailed, code)
	assert.Contains(t, out, "holdfast migrate")
	for _, command := range []string{"migrate", "status"} {
		out, code = typed(t, "", command)
		assert.Zero(t, code, out)
	}
}

func TestEventTextStaysText(t *testing.T) {
	keys := []string{"\x1b[2J\u009b\u202e'\n$(echo x)\t", `it's "$HOME" *`}
	stuck(t, sample.Increased(keys[0], 2, 1), sample.Increased(keys[1], 2, 1))
	for _, key := range keys {
		for _, args := range [][]string{{"list"}, {"list", "--json"}, {"show", "--event-id", key + "2"}} {
			out, code := typed(t, "", args...)
			assert.Zero(t, code, out)
			assert.False(t, strings.ContainsAny(out, "\x1b\u009b\u202e\t"), "%q", out)
		}
		out, _ := typed(t, "", "show", "--json", "--key", key)
		var s shown
		require.NoError(t, json.Unmarshal([]byte(out), &s))
		assert.Equal(t, key, s.Keys[0].Key)

		words, err := exec.Command("bash", "-c", `printf '%s\0' `+s.Keys[0].Advice[0].Command).Output()
		require.NoError(t, err)
		assert.Contains(t, strings.Split(string(words), "\x00"), key+"2", "a shell reads the suggested command back")
	}
}
