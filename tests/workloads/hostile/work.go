// A Go library for the hostile program. Its goroutines have stacks of a few kilobytes.
package main

import "C"

import "sync"

//go:noinline
func descend(levels int, value uint64) uint64 {
	if levels > 0 {
		return descend(levels-1, value) + 1
	}
	for i := 0; i < 200000; i++ {
		value = value*6364136223846793005 + 1
	}
	return value
}

//export go_work
func go_work() {
	var group sync.WaitGroup
	expected := descend(0, 1)
	for i := 0; i < 100; i++ {
		group.Add(1)
		go func(levels int) {
			defer group.Done()
			if descend(levels, 1) != expected+uint64(levels) {
				panic("a goroutine's stack was overwritten")
			}
		}(i % 12)
	}
	group.Wait()
}

func main() {}
