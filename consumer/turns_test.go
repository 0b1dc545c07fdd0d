package consumer

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type lagsByTopic = map[string]map[int32]int64

const backlog = 100 * pollRecords

// fetchOrder names the partitions as a fetch lists them. The client's own order is always the same here.
func fetchOrder(lags lagsByTopic) (order []string) {
	partitions := map[string][]int32{}
	for topic, lag := range lags {
		partitions[topic] = slices.Sorted(maps.Keys(lag))
	}
	topics, partitions := takeTurns(lags, slices.Sorted(maps.Keys(lags)), partitions)
	for _, topic := range topics {
		for _, number := range partitions[topic] {
			order = append(order, fmt.Sprint(topic, number))
		}
	}
	return order
}

func TestWithoutABacklogTheClientKeepsItsOrder(t *testing.T) {
	assert.Empty(t, fetchOrder(lagsByTopic{"a": {0: 0, 1: pollRecords - 1}}))
}

func TestEachBacklogLeadsInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lags, all := lagsByTopic{"a": {0: backlog, 1: backlog}, "b": {0: backlog, 1: backlog}}, []string{"a0", "a1", "b0", "b1"}
		var leaders []string
		for range all {
			leader := fetchOrder(lags)[0]
			for range 50 {
				order := fetchOrder(lags)
				require.ElementsMatch(t, all, order)
				require.Equal(t, leader, order[0])
			}
			leaders = append(leaders, leader)
			time.Sleep(turnLength)
		}
		assert.ElementsMatch(t, all, leaders)
	})
}

// A backlog fills the fetch, so only what comes before the first one is read.
func TestQuietPartitionsOftenComeBeforeEveryBacklog(t *testing.T) {
	for name, lags := range map[string]lagsByTopic{
		"one topic":         {"a": {0: backlog, 1: 1}},
		"a quiet topic":     {"a": {0: backlog, 1: 1}, "b": {0: 1}},
		"two busy topics":   {"a": {0: backlog, 1: 1}, "b": {0: backlog, 1: 1}},
		"one without quiet": {"a": {0: backlog}, "b": {0: backlog, 1: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			const fetches = 3000
			lagOf, read := map[string]int64{}, map[string]int{}
			for topic, lag := range lags {
				for number, records := range lag {
					lagOf[fmt.Sprint(topic, number)] = records
				}
			}
			backlogLeads := 0
			for range fetches {
				order := fetchOrder(lags)
				first := slices.IndexFunc(order, func(p string) bool { return lagOf[p] == backlog })
				for _, partition := range order[:first] {
					read[partition]++
				}
				if first == 0 {
					backlogLeads++
				}
			}
			for partition, lag := range lagOf {
				if lag != backlog {
					assert.Greater(t, read[partition], fetches/10, partition)
				}
			}
			assert.Greater(t, backlogLeads, fetches/2, "or a batch larger than the fetch would wait")
		})
	}
}
