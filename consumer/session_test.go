package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/spec"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
)

type step struct {
	N   int64
	Pad string
}

func stepJSON(key string, n, size int) []byte {
	return fmt.Appendf(nil, `{"id":"%s/%d","key":%[1]q,"n":%[2]d,"pad":%q}`, key, n, strings.Repeat(fmt.Sprint(n%10), size))
}

var stepFormat = handlers.JSON{ID: "id", Key: "key", DefaultType: "stepped"}

// stepping counts each key's steps. Under Arrival nothing repairs the order, so a
// step that is lost, doubled, overtaken or overwritten stops its key.
func stepping(decoder event.Decoder) *handlers.Registry {
	r := handlers.New("steps", handlers.Arrival, decoder)
	type row struct{ N int64 }
	handlers.Fold(handlers.NewTable[row](r, "steps", "key"), "stepped", 1, func(stored *handlers.Row[row], e handlers.Event[step]) error {
		if e.Payload.N != stored.Get().N+1 || strings.Trim(e.Payload.Pad, fmt.Sprint(e.Payload.N%10)) != "" {
			return handlers.Permanent(errors.New("out of step"))
		}
		stored.Set(row{e.Payload.N})
		return nil
	})
	return r
}

func stepsPool(t *testing.T) *pgxpool.Pool {
	t.Helper()
	pool := pgtest.Pool(t)
	_, err := pool.Exec(t.Context(), `create table steps (key text primary key, n bigint not null)`)
	require.NoError(t, err)
	return pool
}

const stepsSQL = `select concat_ws(' ', count(*), min(n), max(n), (select count(*) from holdfast.unsettled)) from steps`

func TestEveryCodecAndSizeArrivesInOrderFromSeveralBrokers(t *testing.T) {
	for _, bufferBytes := range []int{1, 64 << 10, defaultBufferBytes} {
		t.Run(fmt.Sprint("buffer of ", bufferBytes), func(t *testing.T) {
			t.Parallel()
			c, pool, n := newCluster(t), stepsPool(t), 0
			for i, codec := range []kgo.CompressionCodec{
				kgo.GzipCompression(), kgo.NoCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
			} {
				send := c.producer(codec)
				for _, topic := range []string{"a", "b"} {
					for partition := range int32(brokers) {
						key, size := fmt.Sprint(topic, partition), 100
						if int(partition) == i%brokers {
							size = 1200 << 10 // past both a fetch and the smallest limit
						}
						send(topic, partition, stepJSON(key, n+1, 40<<10), nil, stepJSON(key, n+2, 40<<10), stepJSON(key, n+1, 40<<10))
						send(topic, partition, stepJSON(key, n+3, size))
						send(topic, partition, stepJSON(key, n+4, 100), nil)
					}
				}
				n += 4
			}
			c.consume(stepping(stepFormat), Config{Pool: pool, Lanes: 2, BufferBytes: bufferBytes})
			expect(t, pool, stepsSQL, "6 20 20 0")
		})
	}
}

func TestAShutdownDuringADecodersOutageLosesNothing(t *testing.T) {
	t.Parallel()
	c, pool := newCluster(t), stepsPool(t)
	var values [][]byte
	for n := range 100 {
		values = append(values, stepJSON("A", n+1, 4<<10), nil)
	}
	c.producer(kgo.SnappyCompression())("a", 0, values...)

	var unavailable atomic.Pointer[string] // the prefix of the ids that can't be decoded
	var refusals atomic.Int32
	r := stepping(event.DecoderFunc(func(ctx context.Context, record *event.Record, settings event.Settings) (event.Envelope, error) {
		envelope, err := stepFormat.Decode(ctx, record, settings)
		if err == nil && strings.HasPrefix(envelope.ID, *unavailable.Load()) {
			refusals.Add(1)
			return event.Envelope{}, event.ErrUnavailable
		}
		return envelope, err
	}))
	awaitOutage := func(prefix string) (*Consumer, func()) {
		unavailable.Store(&prefix)
		refusals.Store(0)
		consumer, stop := c.consume(r, Config{Pool: pool, Lanes: 4})
		require.Eventually(t, func() bool { return refusals.Load() > 0 && consumer.Ready() != nil }, patience, time.Millisecond)
		return consumer, stop
	}
	for _, prefix := range []string{"A/", "A/60"} {
		_, stop := awaitOutage(prefix)
		stop()
	}
	consumer, _ := awaitOutage("A/60")
	unavailable.Store(new("none"))
	expect(t, pool, stepsSQL, "1 100 100 0")
	require.Eventually(t, func() bool { return consumer.Ready() == nil }, patience, time.Millisecond)
}

func TestRetriesRunWithTheSmallestBuffer(t *testing.T) {
	t.Parallel()
	c, pool := newCluster(t), stepsPool(t)
	r := handlers.New("steps", handlers.Arrival, stepFormat)
	handlers.On(r, "stepped", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[step]) error {
		if e.Attempt == 1 {
			return errors.New("not yet")
		}
		tx.Queue(`insert into steps values ($1, $2)`, e.Key, e.Payload.N)
		return nil
	})
	c.producer(kgo.NoCompression())("a", 0, stepJSON("A", 1, 0), stepJSON("B", 1, 0))
	c.consume(r, Config{Pool: pool, BufferBytes: 1, Settings: inbox.Settings{RetryBackoff: time.Millisecond}})
	expect(t, pool, stepsSQL, "2 1 1 0")
}

func TestTroubleWithGapsEndsWhenAnotherInstanceTakesThemOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetch := func(context.Context, spec.Gap) ([]event.Record, error) { return nil, nil }
		s := &session{Consumer: &Consumer{
			declared: &spec.Consumer{Fetch: fetch}, config: Config{Topics: []string{"a"}},
			health: health{log: slog.New(slog.DiscardHandler), problems: map[string]string{"gaps": "the database was down"}},
		}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		s.fetchMissing(ctx)
		require.NoError(t, s.health.check())
	})
}
