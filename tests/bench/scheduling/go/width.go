// Other sizes and shapes of the same work.

package main

import (
	"runtime"
	"strings"
	"sync"
	"time"
)

func stream[Element any](capacity int, create func(uint64) Element, weigh func(Element) uint64) (float64, uint64) {
	queue := make(chan Element, capacity)
	start := time.Now()
	go func() {
		for index := range uint64(million) {
			queue <- create(index)
		}
		close(queue)
	}()
	var total uint64
	for element := range queue {
		total += weigh(element)
	}
	return nanosecondsPer(start, million), total
}

func wideElements() (float64, uint64) {
	type wide [32]uint64
	return stream(16, func(index uint64) wide { return wide{index} },
		func(element wide) uint64 { return element[0] })
}

func stringElements() (float64, uint64) {
	return stream(1024, func(index uint64) string { return strings.Repeat("x", int(index%64)) },
		func(element string) uint64 { return uint64(len(element)) })
}

func ring(members int) (float64, uint64) {
	links := make([]chan uint64, members+1)
	for i := range links {
		links[i] = make(chan uint64)
	}
	var group sync.WaitGroup
	for i := range members {
		group.Go(func() {
			for token := range links[i] {
				links[i+1] <- token + 1
			}
			close(links[i+1])
		})
	}
	time.Sleep(settlingTime)
	start := time.Now()
	var token uint64
	for token < ringHops {
		links[0] <- token
		token = <-links[members]
	}
	figure := nanosecondsPer(start, token)
	close(links[0])
	group.Wait()
	return figure, token
}

//go:noinline
func waitBelow(frames uint64, gate chan uint64) uint64 {
	if frames == 0 {
		_, open := <-gate
		return oneIf(!open)
	}
	var own frame
	own[(frames+1)%8] = frames
	return waitBelow(frames-1, gate) + own[frames%8]
}

// A goroutine that is locked to a thread is Go's nearest thing to a plain thread.
func threadSenders() (float64, uint64) {
	queue := make(chan uint64, bufferCapacity)
	start := time.Now()
	for range 2 {
		go func() {
			runtime.LockOSThread()
			for value := range uint64(million) {
				queue <- value
			}
		}()
	}
	var total uint64
	for range 2 * million {
		total += <-queue
	}
	return nanosecondsPer(start, 2*million), total
}
