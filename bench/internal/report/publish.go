package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/holdfast/holdfast/bench/internal/trial"
)

const (
	beginMark = "<!-- results:begin -->"
	endMark   = "<!-- results:end -->"
)

// Publish replaces what lies between the marks in a Markdown page, and writes the plot beside it.
func Publish(results trial.Results, trials []trial.Trial, page string) error {
	if len(results.Samples) == 0 {
		return fmt.Errorf("there are no results to write to %s", page)
	}
	content, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(content), beginMark)
	_, after, found := strings.Cut(rest, endMark)
	if !found {
		return fmt.Errorf("%s needs %s and then %s", page, beginMark, endMark)
	}
	plot := strings.TrimSuffix(page, ".md") + ".svg"
	if err := Plot(results, trials, plot); err != nil {
		return err
	}
	block := fmt.Sprintf("\n![Records a second, for each contender](%s)\n\n%s", filepath.Base(plot), Markdown(results, trials))
	return os.WriteFile(page, []byte(before+beginMark+block+endMark+after), 0o644)
}
