package event

import (
	"errors"
	"fmt"
	"sync"

	"github.com/holdfast/holdfast/internal/canon"
)

// workspace is the pooled memory for reading one record. Nothing that is
// returned to a caller may point into it.
type workspace struct {
	scanner canon.Scanner
	content []byte // the payload's part of the fingerprint
	buf     []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func newWorkspace() *workspace { return workspaces.Get().(*workspace) }

func (w *workspace) release() {
	const maxBytes = 1 << 20
	w.scanner.Release()
	if cap(w.content)+cap(w.buf) > maxBytes {
		w.content, w.buf = nil, nil
	}
	workspaces.Put(w)
}

// scan reads a JSON text and sets w.content. what names the text in an error.
func (w *workspace) scan(what string, text []byte, plan *canon.Plan, maxDepth int) error {
	switch err := w.scanner.Scan(text, plan, maxDepth); {
	case err == nil:
		w.content = append(w.content[:0], w.scanner.Form()...)
		return nil
	case errors.Is(err, canon.ErrDepth):
		return tooLarge("the %s is nested deeper than the limit of %d levels (HOLDFAST_MAX_DEPTH)", what, maxDepth)
	case len(text) == 0:
		return fmt.Errorf("the %s is empty", what)
	default:
		return fmt.Errorf("the %s is not usable JSON: %w", what, err)
	}
}
