// Command styles is Holdfast on stock events, with handlers in the style that its argument names.
// With PROFILE set to a path, it writes PROFILE.cpu.prof and PROFILE.heap.prof when it stops.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"runtime/pprof"

	"github.com/holdfast/holdfast/consumer"
	"github.com/holdfast/holdfast/handlers"
	"github.com/holdfast/holdfast/handlers/stock"
)

var styles = map[string]func() *handlers.Registry{
	"fold":   stock.Consumer,
	"queued": func() *handlers.Registry { return inSQL(queued) },
	"plain":  func() *handlers.Registry { return inSQL(plain) },
	"shared": func() *handlers.Registry { return inSQL(shared) },
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	declare, ok := styles[os.Args[len(os.Args)-1]]
	if !ok {
		return fmt.Errorf("usage: %s fold|queued|plain|shared", os.Args[0])
	}
	path := os.Getenv("PROFILE")
	if path == "" {
		return consumer.Main(declare())
	}

	cpu, cpuErr := os.Create(path + ".cpu.prof")
	heap, heapErr := os.Create(path + ".heap.prof")
	if err := errors.Join(cpuErr, heapErr); err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return err
	}
	err := consumer.Main(declare())
	pprof.StopCPUProfile()
	return errors.Join(err, pprof.WriteHeapProfile(heap), cpu.Close(), heap.Close())
}
