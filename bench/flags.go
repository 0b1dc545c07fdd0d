package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/holdfast/holdfast/bench/internal/trial"
	"github.com/holdfast/holdfast/internal/testenv/process"
)

type flags struct {
	trial.Options
	scenarios, contenders []string
	runs                  int
	list, serve, publish  bool
}

func parseFlags() flags {
	f := flags{Options: trial.Options{Env: process.Env{}}}
	flag.Func("scenarios", "comma-separated `names` (default all)", splitInto(&f.scenarios))
	flag.Func("contenders", "comma-separated `names` (default all); others keep their saved results", splitInto(&f.contenders))
	flag.IntVar(&f.runs, "runs", 3, "runs of each trial; 0 only reports the saved results")
	flag.IntVar(&f.Events, "events", 1_000_000, "events in a full-length topic")
	flag.DurationVar(&f.Timeout, "timeout", 2*time.Minute, "when to give up on a run")
	flag.BoolVar(&f.list, "list", false, "list the scenarios, each with its trials as setting/contender")
	flag.BoolVar(&f.serve, "serve", false, "keep the servers and filled topics for other invocations, until interrupted")
	flag.BoolVar(&f.publish, "publish", false, "write the report and the plot to "+page)
	flag.Func("env", "give Holdfast the setting `NAME=VALUE`; may be repeated; results aren't saved", func(setting string) error {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("it must be NAME=VALUE")
		}
		f.Env[name] = value
		return nil
	})
	flag.Func("profile", "write Holdfast's CPU and heap profiles to `directory`; results aren't saved", func(dir string) (err error) {
		if f.ProfileDir, err = filepath.Abs(dir); err != nil {
			return err
		}
		return os.MkdirAll(dir, 0o755)
	})
	flag.Parse()
	if flag.NArg() > 0 || f.Events < 1 || f.publish && f.experimental() {
		fmt.Fprintln(os.Stderr, "bench takes only flags, -events must be above 0, and -publish excludes -env and -profile")
		os.Exit(2)
	}
	return f
}

func splitInto(names *[]string) func(string) error {
	return func(list string) error {
		*names = strings.Split(list, ",")
		return nil
	}
}

// resultsFile is named for the size, so that ratios never mix sizes.
func (f flags) resultsFile() string { return fmt.Sprintf("results/%d.json", f.Events) }

// experimental reports whether Holdfast runs other than as it is shipped.
func (f flags) experimental() bool { return len(f.Env) > 0 || f.ProfileDir != "" }
