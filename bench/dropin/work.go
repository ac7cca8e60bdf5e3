// Work for a Go program. Importing "C" makes it dynamically linked, so that a profiler can be preloaded.
package main

import "C"

import (
	"fmt"
	"sort"
	"strconv"
	"time"
)

func paths(width, height int) int {
	if width == 0 || height == 0 {
		return 1
	}
	return paths(width-1, height) + paths(width, height-1)
}

func words(count int) int {
	seen := map[string]int{}
	var names []string
	for i := 0; i < count; i++ {
		names = append(names, "n"+strconv.Itoa(i*7919%512))
		seen[names[i]]++
	}
	sort.Strings(names)
	return len(seen)
}

func main() {
	sum := 0
	for end := time.Now().Add(2500 * time.Millisecond); time.Now().Before(end); {
		sum += paths(9, 9) + words(2000)
	}
	fmt.Println(sum)
}
