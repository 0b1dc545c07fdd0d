package inboxtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/internal/order"
	"github.com/holdfast/holdfast/internal/spec"
)

const (
	replays = 3
	// maxShrinks bounds the search for a smaller example. Each step takes two databases.
	maxShrinks = 30
	// rehearsalCode is a rollback that is no event's fault.
	rehearsalCode = "40T00"
)

// rehearsalSQL makes every other batch fail at its COMMIT, after its handlers have run.
const rehearsalSQL = `
create sequence holdfast.rehearsals;
create function holdfast.rehearse() returns trigger language plpgsql as $$ begin
    if nextval('holdfast.rehearsals') % 2 = 1 then raise 'a rehearsed rollback' using errcode = '` + rehearsalCode + `'; end if;
    return null;
end $$;
create constraint trigger rehearse after update of commits on holdfast.lane
    deferrable initially deferred for each row execute function holdfast.rehearse()`

// Replay delivers a history once and in order, and then several times duplicated,
// reordered as far as the consumer's contract allows, in random batches and with
// rollbacks. It fails the test, with a small example, if the queries' rows differ.
//
// The history should be one that the producer could have written, without
// conflicts. The order of rows doesn't matter; leave out columns such as serial ids.
func Replay(t testing.TB, c Config, history []event.Record, queries ...string) {
	t.Helper()
	if len(queries) == 0 {
		t.Fatal("inboxtest: Replay needs a query whose rows to compare")
	}
	for seed := range uint64(replays) {
		r := replay{t, c, queries, seed}
		if report := r.compare(history); report != "" {
			t.Errorf("inboxtest: the handlers' result depends on how events are delivered.\n%s", r.shrink(history, report))
			return
		}
	}
}

type replay struct {
	t       testing.TB
	config  Config
	queries []string
	seed    uint64
}

// compare describes how a rough delivery differs from the plain one, or returns "".
func (r replay) compare(history []event.Record) string {
	plain, drop := start(r.t, r.config)
	defer drop()
	for _, record := range history {
		plain.Deliver(record)
	}
	rough, drop := start(r.t, r.config)
	defer drop()
	_, err := rough.Pool.Exec(r.t.Context(), rehearsalSQL)
	rough.must(err)
	batches := r.roughen(rough, history)
	for _, batch := range batches {
		var records []event.Record
		for _, i := range batch {
			records = append(records, history[i])
		}
		rough.Deliver(records...)
	}

	for _, query := range r.queries {
		want, got := slices.Sorted(slices.Values(plain.Rows(query))), slices.Sorted(slices.Values(rough.Rows(query)))
		if slices.Equal(want, got) {
			continue
		}
		var report strings.Builder
		for i, record := range history {
			fmt.Fprintf(&report, "event %d: %.300q\n", i, record.Value)
		}
		fmt.Fprintf(&report, "%s\nonce and in order: %q\nas batches %v, each rolled back once: %q", query, want, batches, got)
		return report.String()
	}
	return ""
}

// roughen returns batches of indexes into the history.
func (r replay) roughen(k *Kit, history []event.Record) (batches [][]int) {
	random := rand.New(rand.NewPCG(r.seed, 0))
	shuffled := random.Perm(len(history))
	declared, err := spec.Of(r.config.Consumer())
	k.must(err)
	if declared.Rules.Contract == order.Arrival { // each stream's events take the shuffled places in their own order
		routes, queues := make([]uint32, len(history)), map[uint32][]int{}
		for i, record := range history {
			item, err := k.inbox.Decode(r.t.Context(), record, time.Now())
			if k.must(err); item != nil {
				routes[i] = item.Route()
			}
			queues[routes[i]] = append(queues[routes[i]], i)
		}
		for place, i := range shuffled {
			shuffled[place], queues[routes[i]] = queues[routes[i]][0], queues[routes[i]][1:]
		}
	}
	var batch []int
	for place, i := range shuffled {
		if batch = append(batch, i); random.IntN(3) == 0 {
			batch = append(batch, shuffled[random.IntN(place+1)])
		}
		if place == len(shuffled)-1 || random.IntN(4) == 0 {
			batches, batch = append(batches, batch), nil
		}
	}
	return batches
}

// shrink drops ever smaller runs of events, from the end, while the difference stays.
func (r replay) shrink(history []event.Record, report string) string {
	steps := 0
	for size := len(history) / 2; size > 0; size /= 2 {
		for end := len(history); end >= size && len(history) > size && steps < maxShrinks; end -= size {
			steps++
			smaller := slices.Concat(history[:end-size], history[end:])
			if found := r.compare(smaller); found != "" {
				history, report = smaller, found
			}
		}
	}
	return report
}
