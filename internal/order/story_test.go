package order_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/order"
)

// A story in testdata is one stream's life. Each line is "command => what changes":
//
//	rules CONTRACT [shared] [from=N] [seed=N]   starts a new stream
//	deliver ID [seq=N] [prev=N] [by=PRODUCER] [fails=N] [is=ignored|unknown|invalid]
//	wait DURATION                               lets time pass
//	skip ID                                     an operator's request
//	learn                                       unknown types get a handler
//
// An id's digits are its default sequence. Events fail at most three times, a second apart and then two.
type story struct {
	decider order.Decider
	stream  order.Stream
	events  []*storyEvent
	applied []string
	learned bool
}

type storyEvent struct {
	order.Event
	id, is, told string
	fails        int
}

func (s *story) Knows(*order.Event) bool { return s.learned }

func (s *story) Run(e *order.Event) order.Result {
	switch told := s.events[e.Ref]; {
	case told.is == "ignored":
		return order.Result{Outcome: order.Ignored}
	case told.is == "unknown" && !s.learned:
		return order.Result{Outcome: order.Parked, Reason: order.UnknownType}
	case told.is == "invalid":
		return order.Result{Outcome: order.Parked, Reason: order.Invalid}
	case e.Attempts < told.fails:
		return order.Result{Outcome: order.Retrying, Reason: order.Failed, Attempts: 1}
	default:
		told.told = string(order.Applied)
		s.applied = append(s.applied, told.id+" applied")
		return order.Result{Outcome: order.Applied}
	}
}

func (s *story) do(t *testing.T, words []string) {
	options := map[string]string{}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		options[name] = cmp.Or(value, "yes")
	}
	number := func(name, otherwise string) int64 {
		n, err := strconv.ParseInt(cmp.Or(options[name], otherwise), 10, 64)
		require.NoError(t, err)
		return n
	}
	switch words[0] {
	case "rules":
		rules := order.Rules{Contract: order.Contract(words[1]), Producers: order.FirstOwns, First: number("from", "1")}
		if options["shared"] != "" {
			rules.Producers = order.Shared
		}
		*s = story{stream: rules.NewStream()}
		s.decider = order.Decider{Rules: rules, Retry: order.Retry{MaxAttempts: 3, Backoff: time.Second}, Now: time.Unix(0, 0), Runner: s}
		s.stream.Position = number("seed", fmt.Sprint(s.stream.Position))
		s.stream.Floor = s.stream.Position
	case "deliver":
		e := &storyEvent{id: words[1], is: options["is"], fails: int(number("fails", "0"))}
		e.Ref, e.Producer, e.Sequence = len(s.events), options["by"], number("seq", "0"+words[1][1:])
		e.Turn = s.decider.Rules.Turn(e.Sequence, number("prev", "0"), options["prev"] != "")
		s.events = append(s.events, e)
		s.decider.Offer(&s.stream, &e.Event)
	case "wait":
		wait, err := time.ParseDuration(words[1])
		require.NoError(t, err)
		if s.decider.Now = s.decider.Now.Add(wait); !s.stream.Due.IsZero() && !s.stream.Due.After(s.decider.Now) {
			s.decider.Resume(&s.stream)
		}
	case "skip", "learn":
		s.learned = s.learned || words[0] == "learn"
		for _, e := range s.events {
			e.Skip = e.Skip || options[e.id] != ""
		}
		s.decider.Resume(&s.stream)
	default:
		require.Fail(t, "unknown command", words[0])
	}
}

// changes lists the events that were applied, in that order, and then the other news.
func (s *story) changes() string {
	news := s.applied
	s.applied = nil
	for _, e := range s.events {
		status := string(e.Outcome)
		if e.Outcome == order.Parked {
			status += " " + string(e.Reason)
		}
		if e.Attempts > 0 {
			status += fmt.Sprintf(" (%d)", e.Attempts)
		}
		if status != e.told {
			e.told, news = status, append(news, e.id+" "+status)
		}
	}
	return strings.Join(news, ", ")
}

func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			var s story
			for n, line := range strings.Split(string(text), "\n") {
				if line == "" || line[0] == '#' {
					continue
				}
				command, want, _ := strings.Cut(line, "=>")
				s.do(t, strings.Fields(command))
				assert.Equal(t, strings.TrimSpace(want), s.changes(), "%s:%d: %s", file, n+1, command)
			}
		})
	}
}

func TestTheDelayIsCappedAndNeverZero(t *testing.T) {
	retry := order.Retry{MaxAttempts: 1000, Backoff: time.Second}
	assert.Equal(t, 4*time.Second, retry.Delay(3))
	for _, attempts := range []int{10, 63, 64, 70, 999} {
		assert.Equal(t, 5*time.Minute, retry.Delay(attempts))
	}
	assert.Equal(t, time.Hour, order.Retry{Backoff: time.Hour}.Delay(70))
}
