package cmdline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		line, stdout, stderr string
		code                 int
	}{
		{"--version", `^billing \S+, built with go`, `^$`, 0},
		{"-h", `(?s)^Usage: billing .*Bills orders`, `^$`, 0},
		{"--topic orders", `^$`, `^billing: unknown argument "--topic".*\nSee 'billing --help'`, 2},
		{"--version now", `^$`, `unknown argument "now"`, 2},
	} {
		var stdout, stderr strings.Builder
		assert.Equal(t, c.code, answer("billing", "Bills orders.", strings.Fields(c.line), &stdout, &stderr), c.line)
		assert.Regexp(t, c.stdout, stdout.String(), c.line)
		assert.Regexp(t, c.stderr, stderr.String(), c.line)
	}
}
