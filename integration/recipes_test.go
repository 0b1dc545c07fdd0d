package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/holdfast/holdfast/internal/testenv/process"
)

// TestRecipes runs the tests of recipes/ as a user's module: outside the checkout, on the public
// API and the operator's tool. HOLDFAST_TEST_RECIPES='./sqlc -v' replaces the argument ./...
func TestRecipes(t *testing.T) {
	t.Parallel()
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	module := t.TempDir()
	require.NoError(t, os.CopyFS(module, os.DirFS(filepath.Join(checkout, "recipes"))))
	edit := exec.Command("go", "-C", module, "mod", "edit", "-replace", "github.com/holdfast/holdfast="+checkout)
	require.NoError(t, process.Run(t.Context(), edit))

	// The tests mostly wait, so more of them fit than there are cores. make vet has vetted them.
	args := []string{"-C", module, "test", "-count=1", "-timeout=5m", "-p=4", "-parallel=4", "-vet=off"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	picked := strings.Fields(os.Getenv("HOLDFAST_TEST_RECIPES"))
	if len(picked) == 0 {
		picked = []string{"./..."}
	}
	db, err := sharedServer.NewDatabase(t.Context())
	require.NoError(t, err)
	cmd := exec.Command("go", append(args, picked...)...)
	cmd.Env = append(os.Environ(),
		"GOWORK=off",
		"GORACE=atexit_sleep_ms=0",
		"TEST_DATABASE_URL="+db.DirectURL, // one recipe's migration tool takes a session lock, which a pooler loses
		"TEST_KAFKA_BROKERS="+sharedBroker.Addr,
		"TEST_HOLDFAST="+binaries.Command(operatorTool, nil).Path,
	)
	tests, err := process.Start(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	defer tests.Kill()
	code, err := tests.Wait(t.Context())
	t.Log("\n" + tests.Logs())
	require.NoError(t, err)
	require.Zero(t, code, "the exit code of the recipes' tests")
}
