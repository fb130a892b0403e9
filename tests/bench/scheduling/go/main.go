// The scheduling workloads in Go. GOMAXPROCS sets the number of Ps.
//
// Like the C++ programs, this one takes the name of a workload, runs it once, and prints a figure
// and a checksum on one line. With --listen ADDRESS it is an HTTP server instead.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"
)

var workloads = map[string]func() (figure float64, checksum uint64){
	"yield":       yield,
	"spawn":       spawn,
	"ping-pong":   pingPong,
	"buffered":    buffered,
	"select":      selectOfFour,
	"mutex":       mutex,
	"timeout":     timeout,
	"task":        task,
	"skynet":      skynet,
	"sieve":       sieve,
	"sleep":       sleep,
	"parked":      func() (float64, uint64) { return parkedBelow(0) },
	"recursion":   recursion,
	"lateness":    lateness,
	"stop":        stopTheWorld,
	"blocking":    blocking,
	"echo":        echo,
	"wide":        wideElements,
	"strings":     stringElements,
	"ring":        func() (float64, uint64) { return ring(10) },
	"large-ring":  func() (float64, uint64) { return ring(million) },
	"parked-deep": func() (float64, uint64) { return parkedBelow(10) },
	"threads":     threadSenders,
}

func main() {
	if len(os.Args) == 3 && os.Args[1] == "--listen" {
		serve(os.Args[2])
	}
	if len(os.Args) != 2 || workloads[os.Args[1]] == nil {
		names := slices.Sorted(maps.Keys(workloads))
		fmt.Fprintln(os.Stderr, "usage:", os.Args[0], "WORKLOAD, one of", names)
		os.Exit(2)
	}
	fmt.Println(workloads[os.Args[1]]())
}

func nanosecondsPer(start time.Time, count uint64) float64 {
	return float64(time.Since(start)) / float64(count)
}

func milliseconds(start time.Time) float64 {
	return time.Since(start).Seconds() * 1000
}

func cpuNanoseconds() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

func residentBytes() float64 {
	text, err := os.ReadFile("/proc/self/statm")
	check(err)
	var mappedPages, residentPages int
	_, err = fmt.Sscan(string(text), &mappedPages, &residentPages)
	check(err)
	return float64(residentPages * os.Getpagesize())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
