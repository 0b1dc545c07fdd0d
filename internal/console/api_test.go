package console

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/inbox"
	"github.com/holdfast/holdfast/internal/testenv/pgtest"
	"github.com/holdfast/holdfast/internal/testenv/sample"
)

func TestWrongRequestsChangeNothing(t *testing.T) {
	r := newRig(t, pgtest.Pool(t), loopback)
	r.deliver(overdrawn...)
	const intent = `"who": "on call", "why": "a test"`
	for _, c := range []struct {
		path, body string
		status     int
		says       string
	}{
		{"/api/actions", `{"verb": "skip", "filter": {"key": "A"}, "who": "on call"}`, 400, "for the history"},
		{"/api/actions", `{"verb": "skip", "filter": {"key": "A", "eventid": "A2"}, ` + intent + `}`, 400, "eventid"},
		{"/api/actions", `{"verb": "skip", "filter": {"key": "A"}, "who": "\u0000", "why": "a test"}`, 400, "must be text"},
		{"/api/actions", `{"verb": "discard", ` + intent + `}`, 400, "pick the events"},
		{"/api/actions", `{"verb": "drop", ` + intent + `}`, 400, "no action"},
		{"/api/actions", `{"why": "` + strings.Repeat("x", maxRequestSize) + `"}`, 400, "EOF"},
		{"/api/outbox/actions", `{"verb": "skip", ` + intent + `}`, 400, "no action"},
		{"/api/outbox/actions", `{"verb": "discard", ` + intent + `}`, 400, "pick the messages"},
		{"/api/events?offset=-1", "", 400, "offset"},
		{"/api/events?consumer=stock", "", 404, "stock-projector"},
	} {
		assert.Contains(t, call[refusal](t, r.Console, c.path, c.body, c.status).Error, c.says)
	}
	assert.Empty(t, r.rows(`select from holdfast.action`))
}

func TestEventsComeInPages(t *testing.T) {
	r := newRig(t, pgtest.Pool(t), loopback)
	for sequence := range pageSize + 1 {
		r.deliver(sample.Increased("A", sequence+2, 1))
	}
	assert.Len(t, call[eventList](t, r.Console, "/api/events", "", http.StatusOK).Events, pageSize)
	last := call[eventList](t, r.Console, "/api/events?offset=50", "", http.StatusOK)
	assert.EqualValues(t, pageSize+1, last.Total)
	require.Len(t, last.Events, 1)
	assert.Equal(t, "A52", last.Events[0].EventID)
}

func TestPauseAndResume(t *testing.T) {
	r := newRig(t, pgtest.Pool(t), loopback)
	for _, step := range [][2]string{{"pause", "t"}, {"resume", "f"}} {
		body := `{"verb": "` + step[0] + `", "filter": {"consumer": "stock-projector"}, "who": "on call", "why": "a test"}`
		assert.Equal(t, 1, call[inbox.Report](t, r.Console, "/api/actions", body, http.StatusOK).Done)
		assert.Equal(t, []string{step[1]}, r.rows(`select paused from holdfast.consumer`))
	}
}

func TestADatabaseWithoutTheSchemaIsNamed(t *testing.T) {
	console, err := New(pgtest.Pool(t), loopback)
	require.NoError(t, err)
	assert.Contains(t, call[refusal](t, console, "/api/events", "", http.StatusServiceUnavailable).Error, "holdfast migrate")
}

func TestServeEndsWithItsContext(t *testing.T) {
	console, err := New(pgtest.Pool(t), loopback)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	urls, ended := make(chan string), make(chan error)
	go func() { ended <- console.Serve(ctx, func(url string) { urls <- url }) }()

	response, err := http.Get(<-urls + "/healthz")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode)
	cancel()
	assert.NoError(t, <-ended)
}

func TestContent(t *testing.T) {
	assert.Equal(t, "{\n  \"n\": 9007199254740993\n}", indented([]byte(`{"n":9007199254740993}`)).Text)
	assert.Equal(t, `é\xff`, indented([]byte("é\xff")).Text)
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	assert.Equal(t, deep, indented([]byte(deep)).Text)
	large := strings.Repeat("x", maxShown+1)
	assert.Equal(t, content{Text: large[1:], Size: len(large), Cut: true}, indented([]byte(large)))
}
