package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/bench/internal/scenario"
	"github.com/holdfast/holdfast/bench/internal/trial"
)

func TestPublishJudgesMediansAndKeepsTheRestOfThePage(t *testing.T) {
	results := trial.Results{Samples: map[string][]trial.Sample{
		"uniform/fold": {{trial.Rate: 1, trial.PeakRSS: 300}, {trial.Rate: 150}, {trial.Rate: 900}},
		"uniform/C":    {{trial.Rate: 100}},
		"uniform/D":    {{trial.Rate: 150}},
		"lone/fold":    {{trial.P50: 5}},
		"lone/A":       {{trial.P50: 2}},
	}}
	trials, err := scenario.Select(nil, nil)
	require.NoError(t, err)
	page := filepath.Join(t.TempDir(), "page.md")
	require.NoError(t, os.WriteFile(page, []byte("top"+beginMark+"stale"+endMark+"bottom"), 0o644))

	require.NoError(t, Publish(results, trials, page))

	content, err := os.ReadFile(page)
	require.NoError(t, err)
	text := string(content)
	require.True(t, strings.HasPrefix(text, "top") && strings.HasSuffix(text, "bottom"))
	require.NotContains(t, text, "stale")
	require.NotContains(t, text, "uniform/A", "it wasn't measured")
	require.Contains(t, text, "`uniform/C` | at least 2x | 1.50x | **missed**")
	require.Contains(t, text, "`uniform/D` | at least 1x | 1.00x | met")
	require.Contains(t, text, "at most 2x | 2.50x | **missed**")
	require.Contains(t, text, "300 MiB | **missed**")
	require.FileExists(t, filepath.Join(filepath.Dir(page), "page.svg"))
}
