// Demo runs the real projectors on a temporary broker and database, and narrates what their tables
// hold. It checks each claim before it prints it, and fails if one isn't true. With -console it
// shows the operator's console instead.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// patience ends a scene whose claim never comes true.
const patience = 3 * time.Minute

var scenes = []struct {
	title string
	play  func(*stage, context.Context) error
}{
	{"Five simultaneous copies give one row", (*stage).copies},
	{"An early event waits, and other keys go on", (*stage).earlyEvent},
	{"A failed event keeps its successor held", (*stage).failedEvent},
	{"The same id with other content is reported", (*stage).conflict},
	{"Another producer's numbers prove nothing", (*stage).foreignProducer},
	{"SIGKILL between the write and the acknowledgement doubles nothing", (*stage).kill},
	{"200,000 stock events, some twice and some out of order", (*stage).backlog},
	{"A command that timed out is retried, and takes effect once", (*stage).timedOutCommand},
}

func main() {
	console := flag.String("console", "", "serve the console on this `address`, instead of playing the scenes")
	flag.Parse()
	if err := run(*console); err != nil {
		fmt.Fprintln(os.Stderr, "\nThe demo stopped:", err)
		os.Exit(1)
	}
	fmt.Println("The broker and the database are gone again.")
}

func run(console string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var s stage
	defer s.Close()
	if err := s.open(ctx); err != nil {
		return err
	}
	if console != "" {
		return s.console(ctx, console)
	}
	for i, scene := range scenes {
		fmt.Printf("\n%d. %s\n\n", i+1, scene.title)
		sceneCtx, cancel := context.WithTimeout(ctx, patience)
		err := scene.play(&s, sceneCtx)
		cancel()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
	fmt.Println("\nEvery claim held.")
	return nil
}
