package integration

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestAnOperatorRepairsARunningProjector(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stockProjector)
	pipe := func(input []byte, line string) (string, error) {
		cmd := binaries.Command("holdfast", w.env, strings.Fields(line)...)
		cmd.Stdin = bytes.NewReader(input)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	tool := func(line string, events ...sample.Event) string {
		t.Helper()
		var input []byte
		for _, e := range events {
			input = append(append(input, e.JSON()...), '\n')
		}
		out, err := pipe(input, line)
		require.NoError(t, err, out)
		return out
	}
	w.start()

	out, err := pipe(append(sample.Created("unsent", 1).JSON(), "\n{oops}"...), "send")
	require.Error(t, err)
	assert.Contains(t, out, "line 2")
	tool("send", sample.Created("A", 1), sample.Decreased("A", 2, 5), sample.Increased("A", 3, 7),
		sample.Created("B", 1), sample.Increased("B", 4, 2))
	w.expectUnsettled("A2 | parked | failed", "A3 | held | predecessor", "B4 | held | predecessor")
	assert.Contains(t, tool("status"), "stock.decreased")
	assert.Contains(t, tool("show --key B"), "holdfast accept-gap")

	w.exec(`update stock set quantity = 5 where stock_id = 'A'`)
	tool("retry --reason failed --why recounted")
	tool("accept-gap --key B --why lost")
	w.expectStock("A | 7", "B | 2")

	// Reading everything again finds only duplicates, and the one new event.
	tool("pause --consumer stock-projector --why rewinding")
	tool("send", sample.Increased("A", 4, 1))
	tool("seek --consumer stock-projector --to earliest --why rewinding")
	tool("resume --consumer stock-projector --why rewound")
	w.expectOffsetsInAll("6")
	w.expectStock("A | 8", "B | 2")
	w.expectUnsettled()
	assert.Contains(t, tool("history"), "recounted")
}
