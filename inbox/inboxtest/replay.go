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
	// maxRestarts spreads over a history, and maxRetries ends the retries of a consumer with countless attempts.
	maxRestarts, maxRetries = 16, 100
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

// Replay delivers a history once and in order. It then delivers it several times duplicated,
// reordered as far as the consumer's contract allows, in random batches and with rollbacks;
// and once with restarts. It fails the test, with a small example, if the queries' rows or
// the unsettled events differ. Failed events are retried at once.
//
// The history must be one that the consumer can settle: Replay fails if the first delivery
// applies nothing or leaves an event unsettled. A record's offset is its index.
// The order of rows doesn't matter; leave out columns such as serial ids.
func Replay(t testing.TB, c Config, history []event.Record, queries ...string) {
	t.Helper()
	if len(queries) == 0 {
		t.Fatal("inboxtest: Replay needs a query whose rows to compare")
	}
	history = slices.Clone(history)
	for i := range history {
		history[i].Offset = int64(i)
	}
	r := replay{t: t, config: c, queries: append(slices.Clip(queries), unsettledSQL)}
	want, flaw := r.plain(history)
	if flaw != "" {
		t.Errorf("inboxtest: the history can't show whether the handlers are sound: %s", flaw)
		return
	}
	for r.seed = range replays + 1 {
		if report := r.compare(history, want); report != "" {
			t.Errorf("inboxtest: the handlers' result depends on how events are delivered.\n%s", r.shrink(history, report))
			return
		}
	}
}

type replay struct {
	t       testing.TB
	config  Config
	queries []string
	seed    int // the last one stands for the delivery with restarts
}

// plain returns each query's rows after one delivery in order, and why they would prove nothing.
func (r replay) plain(history []event.Record) (results [][]string, flaw string) {
	k, drop := start(r.t, r.config)
	defer drop()
	var outcomes []string
	for i := range history {
		outcomes = append(outcomes, k.deliver(history[i:i+1])...)
	}
	results = r.results(k)
	if left := k.Rows(`select "offset", state, reason, detail from holdfast.unsettled order by 1 limit 5`); len(left) > 0 {
		return results, "these events stay unsettled:\n" + strings.Join(left, "\n")
	}
	if !slices.ContainsFunc(outcomes, func(o string) bool { return o != "ignored" && o != "tombstone" && o != "duplicate" && o != "stale" }) {
		return results, "no event was applied"
	}
	return results, ""
}

// results lets retries run their course, and returns each query's rows.
func (r replay) results(k *Kit) (results [][]string) {
	for i := 0; i < maxRetries && len(k.Rows(`select 1 from holdfast.unsettled where state = 'retrying' limit 1`)) > 0; i++ {
		k.Retry()
	}
	for _, query := range r.queries {
		results = append(results, slices.Sorted(slices.Values(k.Rows(query))))
	}
	return results
}

// compare describes how this seed's delivery differs from the plain one, or returns "".
func (r replay) compare(history []event.Record, want [][]string) string {
	k, drop := start(r.t, r.config)
	defer drop()
	deliver := r.roughly
	if r.seed == replays {
		deliver = withRestarts
	}
	how := deliver(k, history)
	for q, got := range r.results(k) {
		if slices.Equal(want[q], got) {
			continue
		}
		var report strings.Builder
		for i, record := range history {
			fmt.Fprintf(&report, "event %d: %.300q\n", i, record.Value)
		}
		fmt.Fprintf(&report, "%s\nonce and in order: %q\n%s: %q", r.queries[q], want[q], how, got)
		return report.String()
	}
	return ""
}

// withRestarts keeps the order, since a shuffle would hold most events until after the last restart.
func withRestarts(k *Kit, history []event.Record) (how string) {
	for batch := range slices.Chunk(history, len(history)/maxRestarts+1) {
		k.deliver(batch)
		k.must(k.inbox.Close(k.t.Context()))
		k.must(k.open())
	}
	return "in order, with restarts"
}

func (r replay) roughly(k *Kit, history []event.Record) (how string) {
	_, err := k.Pool.Exec(r.t.Context(), rehearsalSQL)
	k.must(err)
	batches := r.roughen(k, history)
	for _, batch := range batches {
		var records []event.Record
		for _, i := range batch {
			records = append(records, history[i])
		}
		k.deliver(records)
	}
	return fmt.Sprintf("as batches %v, each rolled back once", batches)
}

// roughen returns batches of indexes into the history.
func (r replay) roughen(k *Kit, history []event.Record) (batches [][]int) {
	random := rand.New(rand.NewPCG(uint64(r.seed), 0))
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
			want, _ := r.plain(smaller)
			if found := r.compare(smaller, want); found != "" {
				history, report = smaller, found
			}
		}
	}
	return report
}
