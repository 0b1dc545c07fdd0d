package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The mutants run rarely, so an edit to the engine could retire one unseen.
func TestMutantsMatchTheEngine(t *testing.T) {
	t.Chdir("../..")
	for _, m := range mutants {
		_, err := m.writeOverlay(t.TempDir())
		assert.NoError(t, err, m.name)
	}
}
