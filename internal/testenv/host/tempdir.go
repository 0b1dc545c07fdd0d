package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// janitor removes a directory once its input closes. It retries, as a dying server may still write.
const janitor = `read -r _; for _ in 1 2 3 4 5; do rm -rf "$1" && exit; sleep 1; done`

// Dir is a temporary directory that goes away with this process, however that ends: a shell waits
// on a pipe that we hold, and so also cleans up after Ctrl-C, a panic or a test's timeout.
type Dir struct {
	Path string

	pipe    io.Closer
	removed chan struct{}
}

// TempDir makes a directory whose name tells its purpose.
func TempDir(purpose string) (*Dir, error) {
	return tempDirIn("", purpose)
}

func tempDirIn(parent, purpose string) (*Dir, error) {
	path, err := os.MkdirTemp(parent, "holdfast-"+purpose+"-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("/bin/sh", "-c", janitor, "janitor", path)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the terminal's reach
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the janitor of %s: %w", path, err), os.Remove(path))
	}
	dir := &Dir{Path: path, pipe: pipe, removed: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // what it couldn't remove is left to the system
		close(dir.removed)
	}()
	return dir, nil
}

// Remove deletes the directory now. It may be called more than once.
func (d *Dir) Remove() {
	_ = d.pipe.Close()
	<-d.removed
}
