package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// count is how often each kind of fault has struck. Its methods may be called concurrently.
type count struct {
	mu     sync.Mutex
	byName map[string]int
	sum    int
}

func (c *count) add(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byName[name]++
	c.sum++
}

func (c *count) total() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sum
}

func (c *count) print() {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Println("\nFaults")
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		fmt.Printf("%7d  %s\n", c.byName[name], name)
	}
	fmt.Printf("%7d  in all\n", c.sum)
}

func (c *checker) print() {
	const examples = 3
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Println("\nViolations")
	for _, v := range violations {
		fmt.Printf("%7d  %s\n", len(c.found[v]), v)
		subjects := slices.Sorted(maps.Keys(c.found[v]))
		for _, subject := range subjects[:min(len(subjects), examples)] {
			fmt.Printf("%9s  %s %s\n", "", subject, c.found[v][subject])
		}
	}
}
