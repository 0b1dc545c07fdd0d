package process_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/host"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

// The test runs itself as the parent that is killed.
func TestAKilledParentLeavesNothingBehind(t *testing.T) {
	if os.Getenv("BE_THE_PARENT") != "" {
		dir, err := host.TempDir("orphan")
		require.NoError(t, err)
		child, err := process.Start(exec.Command("sleep", "600"), syscall.SIGKILL)
		require.NoError(t, err)
		fmt.Printf("%d %q ready\n", child.PID(), dir.Path)
		<-child.Done()
		return
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.Command(os.Args[0], "-test.run", t.Name())
	cmd.Env = append(os.Environ(), "BE_THE_PARENT=1")
	parent, err := process.Start(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	defer parent.Kill()
	require.NoError(t, parent.WaitForLog(ctx, "ready"))
	var child int
	var dir string
	_, err = fmt.Sscanf(parent.Logs(), "%d %q", &child, &dir)
	require.NoError(t, err)
	require.DirExists(t, dir)

	parent.Kill()
	require.NoError(t, host.Until(ctx, func(context.Context) error {
		// In a container, nobody may be there to reap the orphan: a zombie is dead enough.
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", child))
		if err == nil && !strings.Contains(string(stat), ") Z ") {
			return fmt.Errorf("the child lives: %s", stat)
		}
		if host.Exists(dir) {
			return fmt.Errorf("%s is still there", dir)
		}
		return nil
	}))
}
