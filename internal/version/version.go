// Package version says which release the running program is.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// stamped is set with -ldflags=-X by make dist and the Dockerfile, whose source may have no git history.
var stamped string

// Number returns the stamped version, or else the one that Go recorded, as it does for go install …@version.
func Number() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Line is what a program prints when it is asked for its version.
func Line(program string) string {
	return fmt.Sprintf("%s %s, built with %s", program, Number(), runtime.Version())
}
