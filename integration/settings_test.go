package integration

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/process"
)

func TestAWrongSettingStopsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	shared := newWorld(t, approvalView)
	for _, wrong := range []struct{ name, value string }{
		{"DATABASE_URL", ""},
		{"DATABASE_URL", "not a URL"},
		{"KAFKA_BROKERS", ""},
		{"KAFKA_BROKERS", "127.0.0.1:port"},
		{"KAFKA_SESSION_TIMEOUT", "soon"},
		{"KAFKA_SESSION_TIMEOUT", "-1s"},
		{"HOLDFAST_MAX_ATTEMPTS", "many"},
		{"HOLDFAST_MAX_ATTEMPTS", "-1"},
		{"HOLDFAST_RETRY_BACKOFF", "5"},
		{"HOLDFAST_RETRY_BACKOFF", "-1s"},
		{"HOLDFAST_INBOX_RETENTION", "a week"},
		{"HOLDFAST_START", "latest"},
		{"HTTP_ADDR", "127.0.0.1"},
		{"HTTP_ADDR", sharedServer.Addr()}, // in use
		{"APPROVAL_CONSUMERS", "approval-view,approval-typo"},
	} {
		t.Run(wrong.name, func(t *testing.T) {
			w := *shared
			w.t = t
			said := w.refused(process.Env{wrong.name: wrong.value})
			assert.Contains(t, said, wrong.name, "given %q", wrong.value)
			assert.NotContains(t, said, "goroutine ", "a wrong setting is no panic")
		})
	}
}

func TestNoPasswordIsLogged(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	w := newWorld(t, stockProjector)

	for _, unreadable := range []string{
		"postgres://user:" + secret + "@127.0.0.1:port/db",
		"postgres://user:" + secret + "%zz@127.0.0.1/db",
		"postgres://user:a/" + secret + "@127.0.0.1/db?sslmode=wrong",
		"postgres://user@127.0.0.1/db?password=" + secret + "&sslmode=wrong",
		"host=127.0.0.1 password = '" + secret,
	} {
		said := w.refused(process.Env{"DATABASE_URL": unreadable})
		assert.Contains(t, said, "DATABASE_URL")
		assert.NotContains(t, said, secret)
	}

	// Whether it then waits or exits, it must say why.
	instance := w.start(process.Env{"DATABASE_URL": strings.Replace(w.db.URL, w.pool.Config().ConnConfig.Password, secret, 1)})
	w.eventually(func(ctx context.Context) error { return instance.WaitForLog(ctx, "authentication failed") })
	assert.NotContains(t, instance.Logs(), secret)
}

func TestTopicsAndGroupsHaveDefaults(t *testing.T) {
	t.Parallel()
	for program, topic := range map[string]string{stockProjector: "stock.events", approvalView: "document.events"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, program)
			delete(w.env, "KAFKA_TOPICS")
			delete(w.env, "KAFKA_GROUP_PREFIX")
			w.topic = topic
			w.createTopic(topic)
			w.send(firstEvents[program])
			require.EqualValues(t, 1, w.lag(program))

			instance := w.start()
			w.drain()
			w.expectUnsettled()

			// These names are the only ones that a repeated run would meet again.
			w.stop(instance)
			_, err := w.broker.Admin.DeleteGroups(w.ctx(), w.consumers()...)
			require.NoError(t, err)
			require.NoError(t, w.broker.DeleteTopic(w.ctx(), topic))
		})
	}
}
