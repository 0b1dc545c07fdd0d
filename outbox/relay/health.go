package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/internal/fault"
)

const database = "database"

var errNotRunning = errors.New("not running")

// health has the problem of the database and of each topic. It logs when one begins
// and when it ends.
type health struct {
	log      *slog.Logger
	mu       sync.Mutex
	problems map[string]error
}

// set records a part's problem, or with nil that it has none. A shutdown is no problem.
func (h *health) set(ctx context.Context, part string, problem error) {
	if ctx.Err() != nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	logged := h.problems[part] != nil && !errors.Is(h.problems[part], errNotRunning)
	if problem == nil {
		delete(h.problems, part)
		if logged {
			h.log.Info("working again", "part", part)
		}
		return
	}
	h.problems[part] = problem
	if !logged {
		h.log.Warn("waiting", "part", part, "because", fault.Detail(problem))
	}
}

func (h *health) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.problems = map[string]error{database: errNotRunning}
}

func (h *health) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var errs []error
	for _, part := range slices.Sorted(maps.Keys(h.problems)) {
		if problem := h.problems[part]; !errors.Is(problem, errNoTopic) {
			errs = append(errs, fmt.Errorf("relay: %s: %w", part, problem))
		}
	}
	return errors.Join(errs...)
}
