package integration

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/internal/testenv/process"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestAFirstStartAndANewPartitionReadFromTheEarliestRecord(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	w.sendTo(0, created("expired", "A")...)
	w.expire(1)
	w.start()
	w.expectHealed("A | 0")

	added, err := w.broker.Admin.CreatePartitions(w.ctx(), 1, w.topic)
	require.NoError(t, err)
	require.NoError(t, added.Error())
	w.expectPartitions(partitions + 1)
	w.sendTo(partitions, created("B", "C")...)
	w.expectHealed("A | 0", "B | 0", "C | 0")
}

func TestAMissingTopicIsNamedAndAwaited(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	w.topic += ".late"
	w.env["KAFKA_TOPICS"] = w.topic
	instance := w.startWatched()
	w.expectReadiness(instance, http.StatusServiceUnavailable, w.topic)

	w.createTopic(w.topic)
	w.send(sample.Created("A", 1))
	w.expectHealed("A | 0")
	w.expectReadiness(instance, http.StatusOK, "")
}

func TestARecreatedTopicIsReadFromItsFirstRecord(t *testing.T) {
	t.Parallel()
	// The new log ends before the old resume point, or beyond it.
	for name, test := range map[string]struct {
		old     int
		stopped bool
	}{"running": {old: 100}, "stopped": {old: 2, stopped: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := faultWorld(t, sharedServer, sharedBroker)
			instance := w.start()
			w.sendTo(0, created(slices.Repeat([]string{"old"}, test.old)...)...)
			w.drain()
			if test.stopped {
				w.stop(instance)
			}

			w.recreateTopic()
			w.sendTo(0, created("A", "B", "C", "D", "E")...)
			if test.stopped {
				w.start()
			}
			w.expectHealed("old | 0", "A | 0", "B | 0", "C | 0", "D | 0", "E | 0")
		})
	}
}

func TestAnotherProgramsOffsetsNeedADecision(t *testing.T) {
	t.Parallel()
	for start, want := range map[string][]string{"group": {"B | 0"}, "earliest": {"A | 0", "B | 0"}} {
		t.Run(start, func(t *testing.T) {
			t.Parallel()
			w := faultWorld(t, sharedServer, sharedBroker)
			w.sendTo(0, created("A", "B")...)
			w.moveGroup(1)
			assert.Contains(t, w.refused(nil), "HOLDFAST_START")

			w.start(process.Env{"HOLDFAST_START": start})
			w.expectHealed(want...)
		})
	}
}

func TestAFirstStartWaitsForAnotherProgramToLeaveTheGroup(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	w.sendTo(0, created("A", "B")...)
	old, err := w.broker.Client(kgo.ConsumerGroup(w.group(stockProjector)), kgo.ConsumeTopics(w.topic), kgo.DisableAutoCommit())
	require.NoError(t, err)
	defer old.Close()
	records := old.PollRecords(w.ctx(), 1).Records()
	require.Len(t, records, 1)

	instance := w.start(process.Env{"HOLDFAST_START": "group"})
	require.NoError(t, instance.WaitForLog(w.ctx(), "is still a member"))
	w.expectMembers(1)
	require.NoError(t, old.CommitRecords(w.ctx(), records...))
	old.Close()
	w.expectHealed("B | 0")
}

func TestAMovedGroupOffsetIsLoggedAndHasNoEffect(t *testing.T) {
	t.Parallel()
	for name, offset := range map[string]int64{"rewound": 0, "advanced": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := faultWorld(t, sharedServer, sharedBroker)
			first := w.start()
			w.sendTo(0, sample.Created("A", 1).JSON(), sample.Increased("A", 2, 1).JSON())
			w.drain()
			w.stop(first)
			w.sendTo(0, sample.Increased("A", 3, 10).JSON())
			w.moveGroup(offset)

			require.NoError(t, w.start().WaitForLog(w.ctx(), "holdfast seek"))
			w.expectHealed("A | 11")
		})
	}
}

func TestExpiredRecordsStopTheirPartitionUntilTheLossIsAccepted(t *testing.T) {
	t.Parallel()
	w := faultWorld(t, sharedServer, sharedBroker)
	first := w.start()
	w.sendTo(0, created("read")...)
	w.drain()
	w.stop(first)
	w.sendTo(0, created("expired", "behind")...)
	w.expire(2)

	instance := w.startWatched()
	w.expectReadiness(instance, http.StatusServiceUnavailable, "holdfast seek")
	w.sendTo(1, created("elsewhere")...)
	w.expectStock("read | 0", "elsewhere | 0")

	require.NoError(t, process.Run(w.ctx(), binaries.Command(operatorTool, process.Env{"DATABASE_URL": w.db.URL},
		"seek", "--consumer", stockProjector, "--topic", w.topic, "--partition", "0", "--to", "earliest", "--why", "expired")))
	w.expectHealed("read | 0", "elsewhere | 0", "behind | 0")
	w.expectReadiness(instance, http.StatusOK, "")
}

// The three cases share a broker, because Apache Kafka is slow to start.
func TestABrokerRestartsAndTruncatesItsLog(t *testing.T) {
	t.Parallel()
	broker := ownBroker(t)
	intact, running, stopped := faultWorld(t, sharedServer, broker), faultWorld(t, sharedServer, broker), faultWorld(t, sharedServer, broker)
	worlds := []*world{intact, running, stopped}
	instances := map[*world]*process.Process{}
	for _, w := range worlds {
		instances[w] = w.start()
		w.sendTo(0, created("kept")...)
	}
	mark, err := broker.Mark(running.topic, stopped.topic)
	require.NoError(t, err)
	for _, w := range worlds {
		w.sendTo(0, created("cut")...)
		w.drain()
	}
	stopped.stop(instances[stopped])

	require.NoError(t, broker.Truncate(intact.ctx(), mark))
	// A takes the offset that "cut" had. With B the log passes the resume point, so only epochs tell.
	for _, w := range worlds {
		w.expectPartitions(partitions)
		w.sendTo(0, created("A", "B")...)
	}
	successor := stopped.start()
	for _, w := range worlds {
		w.expectHealed("kept | 0", "cut | 0", "A | 0", "B | 0")
	}
	assert.Contains(t, successor.Logs(), "truncated")
}
