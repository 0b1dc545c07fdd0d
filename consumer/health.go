package consumer

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/fault"
)

// health is what keeps a consumer from working, by the part that has noticed it.
// It logs a part's trouble when it begins and when it ends.
type health struct {
	log      *slog.Logger
	mu       sync.Mutex
	problems map[string]string
	lanes    []*inbox.Lane
	retired  bool
}

const joining = "starting: not yet a member of its group"

// restart forgets a session's problems.
func (h *health) restart() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.problems, h.lanes = map[string]string{"group": joining}, nil
}

// retire makes a replaced consumer ready, so that it doesn't take its process out of service.
func (h *health) retire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if clear(h.problems); !h.retired {
		h.log.Info("a rebuild has replaced this consumer; it reads nothing more, and can be removed")
	}
	h.retired = true
}

func (h *health) watch(lanes []*inbox.Lane) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lanes = lanes
}

// set records a part's problem, or with nil that it has none.
func (h *health) set(part string, problem error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before, had := h.problems[part]
	if problem == nil {
		delete(h.problems, part)
		if had && before != joining {
			h.log.Info("working again", "part", part)
		}
		return
	}
	h.problems[part] = fault.Detail(problem)
	if !had || before == joining {
		h.log.Warn("waiting", "part", part, "because", h.problems[part])
	}
}

func (h *health) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	reasons := slices.Collect(maps.Values(h.problems))
	for _, lane := range h.lanes {
		if why := lane.Stalled(); why != "" {
			reasons = append(reasons, why)
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	slices.Sort(reasons)
	return errors.New(strings.Join(slices.Compact(reasons), "; "))
}
