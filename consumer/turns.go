package consumer

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdfast/holdfast/inbox"
)

// turnLength is how long one of several partitions with a backlog is fetched first.
const turnLength = time.Second

// takeTurns orders the partitions of a fetch, which the broker fills from the front.
// A batch that draws on one partition has fewer keys for its events than one that draws
// on all, and a key costs several events' worth. So backlogs are read one at a time.
func takeTurns(lags map[string]map[int32]int64, topics []string, partitions map[string][]int32) ([]string, map[string][]int32) {
	var behind []inbox.Partition
	for topic, lag := range lags {
		for number, records := range lag {
			if records >= pollRecords {
				behind = append(behind, inbox.Partition{Topic: topic, Number: number})
			}
		}
	}
	if len(behind) == 0 {
		return nil, nil // the client's own rotation
	}
	slices.SortFunc(behind, func(a, b inbox.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
	chosen := behind[time.Now().UnixNano()/int64(turnLength)%int64(len(behind))]

	// Partitions without a backlog must not wait for a turn. Nor can they always lead:
	// only the first partition that has data may exceed the fetch's size.
	const chosenRank, behindRank = 1, 3
	quietRank := 2
	if rand.N(3) == 0 {
		quietRank = 0
	}
	rank := func(topic string, number int32) int {
		switch {
		case topic == chosen.Topic && number == chosen.Number:
			return chosenRank
		case lags[topic][number] >= pollRecords:
			return behindRank
		}
		return quietRank
	}
	for topic, numbers := range partitions {
		slices.SortStableFunc(numbers, func(a, b int32) int { return rank(topic, a) - rank(topic, b) })
	}
	// A topic's partitions stay together, so its backlog also comes before the next topic's quiet ones.
	rand.Shuffle(len(topics), func(i, j int) { topics[i], topics[j] = topics[j], topics[i] })
	slices.SortStableFunc(topics, func(a, b string) int { return rank(a, partitions[a][0]) - rank(b, partitions[b][0]) })
	return topics, partitions
}
