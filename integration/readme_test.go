package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/process"
)

func TestTheREADMEsConsumerRunsAsPrinted(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	printed := func(pattern string) []byte {
		match := regexp.MustCompile(pattern).FindSubmatch(readme)
		require.NotNil(t, match, pattern)
		return match[1]
	}
	source, record := printed("(?s)```go\n(.*?)```"), printed(`# (\{"msgId".*\})`)
	assert.Less(t, strings.Count(string(source), "\n"), 30)

	// Outside the checkout, it can't import internal packages.
	file, program := filepath.Join(t.TempDir(), "main.go"), filepath.Join(t.TempDir(), "billing")
	require.NoError(t, os.WriteFile(file, source, 0o600))
	require.NoError(t, process.Run(t.Context(), exec.Command("go", "build", "-o", program, file)))
	linked, err := exec.Command("go", "list", "-deps", file).Output()
	require.NoError(t, err)
	assert.NotRegexp(t, `kfake|testenv|testify|testcontainers|embedded-postgres|chromedp|cobra|internal/console|avro`, string(linked))

	w := newWorld(t, "billing")
	w.exec(string(printed(`'(create table payments .*)'`)))
	w.sendTo(0, record, record)
	cmd := exec.Command(program)
	for name, value := range w.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	instance, err := process.Start(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	defer instance.Kill()
	w.eventually(func(ctx context.Context) error { return w.broker.CaughtUp(ctx, w.group("billing"), w.topic) })
	w.expect(`select * from payments`, "17 | 950")
	w.stop(instance)
}
