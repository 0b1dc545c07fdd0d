package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/testenv/host"
)

// mutant is the engine with one line broken. Only the compiler sees the change.
type mutant struct {
	name      string
	file      string // from the module's root
	old, new  string
	violation violation // what the checker must report
}

var mutants = []mutant{
	{
		name: "a known id runs again", file: "inbox/claims.go", violation: doubled,
		old: "case row == e.item.content():\n\t\t\te.Outcome = order.Duplicate",
		new: "case row == e.item.content():\n\t\t\te.claim = forced",
	},
	{
		name: "an early event doesn't wait", file: "internal/order/decide.go", violation: outOfOrder,
		old: "d.Rules.waitsForGaps() && e.Turn-1 > s.Position || ",
	},
}

func checkMutants(ctx context.Context, seed uint64, faults int) error {
	dir, err := host.TempDir("mutant")
	if err != nil {
		return err
	}
	defer dir.Remove()
	flags := os.Getenv("GOFLAGS")
	for _, m := range mutants {
		fmt.Printf("\nMutant: %s\n", m.name)
		overlay, err := m.writeOverlay(dir.Path)
		if err != nil {
			return err
		}
		if err := os.Setenv("GOFLAGS", flags+" -overlay="+overlay); err != nil {
			return err
		}
		seen, err := run(ctx, seed, faults)
		if err != nil {
			return err
		}
		if !slices.Contains(seen, m.violation) {
			return fmt.Errorf("%s, but the checker reports no event as %s", m.name, m.violation)
		}
	}
	return nil
}

// writeOverlay returns a file for go build's -overlay flag.
func (m mutant) writeOverlay(dir string) (string, error) {
	source, err := os.ReadFile(m.file)
	if err != nil {
		return "", err
	}
	if strings.Count(string(source), m.old) != 1 {
		return "", fmt.Errorf("%s has changed, and must hold this exactly once: %s", m.file, m.old)
	}
	broken, overlay := filepath.Join(dir, "broken.go"), filepath.Join(dir, "overlay.json")
	mapping, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{m.file: broken}})
	return overlay, errors.Join(err,
		os.WriteFile(broken, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600),
		os.WriteFile(overlay, mapping, 0o600))
}
