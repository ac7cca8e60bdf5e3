// A corpus workload in which one goroutine calls a range of Go's standard library.
package main

import "C"

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"sort"
	"strconv"
	"strings"
	"syscall"
	_ "unsafe"
)

var sink int

func turn(number int) {
	var decoded map[string]interface{}
	text := fmt.Sprintf(`{"n": %d, "x": [%g, true], "s": %q}`, number, float64(number)/7, "café")
	if json.Unmarshal([]byte(text), &decoded) != nil {
		panic(text)
	}
	encoded, _ := json.Marshal(decoded)
	words := strings.FieldsFunc(string(encoded), func(r rune) bool { return r == ',' || r == ':' })
	sort.Strings(words)
	sink += len(regexp.MustCompile(`[a-z]+"|\d{2}`).FindAllString(text, -1)) + int(sha256.Sum256(encoded)[0])
}

//go:linkname procPin runtime.procPin
func procPin() int

// A stepped goroutine seems to run for minutes, so Go's monitor thread would keep preempting it and moving it to the
// scheduler's stack. This stops the other threads with SIGUSR2, whose handler in libraries.c never returns.
func stopOtherThreads() {
	threads, _ := os.ReadDir("/proc/self/task")
	procPin()
	for _, thread := range threads {
		if id, _ := strconv.Atoi(thread.Name()); id != syscall.Gettid() {
			syscall.RawSyscall(syscall.SYS_TKILL, uintptr(id), uintptr(syscall.SIGUSR2), 0)
		}
	}
}

//export work
func work() {
	go turnForever()
	select {}
}

// The first turn grows the goroutine's stack. Stepping starts when the thread sends itself SIGTRAP.
func turnForever() {
	runtime.LockOSThread()
	debug.SetGCPercent(-1)
	turn(0)
	stopOtherThreads()
	turn(0)
	syscall.RawSyscall(syscall.SYS_TKILL, uintptr(syscall.Gettid()), uintptr(syscall.SIGTRAP), 0)
	for number := 1; ; number++ {
		turn(number)
	}
}

func main() {}
