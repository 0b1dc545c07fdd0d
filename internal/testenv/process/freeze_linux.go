package process

import (
	"errors"

	"golang.org/x/sys/unix"
)

// awaitStopped returns once all of a child's threads have stopped, or it has ended.
func awaitStopped(pid int) error {
	for {
		err := unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		if errors.Is(err, unix.ECHILD) { // it has ended, and been reaped
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
