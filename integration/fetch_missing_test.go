package integration

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/event"
	"github.com/holdfast/holdfast/handlers"
)

func TestAnEmbeddedConsumerFetchesWhatIsMissing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "embedded")
	w.exec(`create table words (text text); insert into words values ('')`)
	word := func(n, text string) []byte {
		return []byte(`{"id":"` + n + `","key":"A","n":` + n + `,"text":"` + text + `"}`)
	}

	r := handlers.New("words", handlers.Contiguous, handlers.JSON{ID: "id", Key: "key", Sequence: "n", DefaultType: "said"})
	handlers.On(r, "said", 1, func(_ context.Context, tx *handlers.Tx, e handlers.Event[struct{ Text string }]) error {
		tx.Queue(`update words set text = text || $1`, e.Payload.Text)
		return nil
	})
	var asked []handlers.Gap
	r.FetchMissing(100*time.Millisecond, func(_ context.Context, gap handlers.Gap) ([]event.Record, error) {
		switch asked = append(asked, gap); len(asked) {
		case 1:
			return nil, errors.New("the archive is down")
		case 2:
			panic("the archive is confused")
		}
		return []event.Record{{Value: word("3", "c")}, {Value: word("1", "a")}, {Value: word("2", "b")}}, nil
	})
	instance := w.embed(r)

	w.sendTo(1, word("1", "a"), word("4", "d"))
	w.expect(`select text from words`, "abcd")
	require.NoError(t, instance.stop())
	require.GreaterOrEqual(t, len(asked), 3)
	assert.Equal(t, handlers.Gap{Key: "A", First: 2, Last: 3}, asked[2])
}
