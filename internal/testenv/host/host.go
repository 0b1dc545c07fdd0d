// Package host lends test servers what they need of the machine: ports, temporary directories and a
// cache for downloads.
package host

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// Loopback is the only address that test servers listen on.
const Loopback = "127.0.0.1"

// Addr returns the loopback address of a port.
func Addr(port int) string {
	return net.JoinHostPort(Loopback, strconv.Itoa(port))
}

// FreePort returns a port that nothing listens on. It lies below the range that kernels give to
// outgoing connections, so none of those takes it while its server restarts.
func FreePort() (int, error) {
	const first, count = 12000, 20000
	var err error
	for range 100 {
		port := first + rand.IntN(count)
		var listener net.Listener
		if listener, err = net.Listen("tcp", Addr(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

// Cached returns a directory in the user's cache, and calls fill to make it if it isn't there.
// The directory appears whole or not at all, so several processes may ask at once.
func Cached(name string, fill func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "holdfast", name)
	if Exists(dir) {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	draft, err := tempDirIn(filepath.Dir(dir), "draft")
	if err != nil {
		return "", err
	}
	defer draft.Remove()
	if err := fill(draft.Path); err != nil {
		return "", err
	}
	if err := os.Rename(draft.Path, dir); err != nil && !Exists(dir) {
		return "", err
	}
	return dir, nil
}

// Exists reports whether there is a file or directory at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Until calls check until it returns nil. If ctx ends first, the error says what was still wrong.
func Until(ctx context.Context, check func(context.Context) error) error {
	var last error
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		// A check that the deadline cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return errors.Join(last, context.Cause(ctx))
		case <-time.After(pause):
		}
	}
}
