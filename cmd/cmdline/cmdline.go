// Package cmdline reads the command line of a program whose settings all come from the environment.
// It is public because the example programs use nothing that a copy of them couldn't.
package cmdline

import (
	"fmt"
	"io"
	"os"

	"github.com/holdfast/holdfast/internal/version"
)

// Parse returns only if there are no arguments. It answers --version, with the main module's
// version, and --help, with about; and it exits with code 2 on anything else.
func Parse(program, about string) {
	if len(os.Args) > 1 {
		os.Exit(answer(program, about, os.Args[1:], os.Stdout, os.Stderr))
	}
}

func answer(program, about string, args []string, stdout, stderr io.Writer) (code int) {
	var text string
	for _, arg := range args {
		switch arg {
		case "--version", "-version":
			text = version.Line(program)
		case "--help", "-help", "-h":
			text = fmt.Sprintf("Usage: %s [--version | --help]\n\n%s", program, about)
		default:
			fmt.Fprintf(stderr, "%s: unknown argument %q: settings come from the environment\nSee '%[1]s --help'.\n", program, arg)
			return 2
		}
	}
	fmt.Fprintln(stdout, text)
	return 0
}
