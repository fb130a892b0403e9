package main

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// The same sizes as in ../sizes.hpp.
const (
	million           = 1_000_000
	yielders          = 100
	yieldsEach        = 50_000
	producers         = 4
	bufferCapacity    = 128
	lockers           = 64
	locksEach         = 100_000
	cancelledTimeout  = 70 * time.Minute
	skynetChildren    = 10
	lastPrime         = 27_449
	sleepers          = 100_000
	sleepsEach        = 10
	recursionDepth    = 10_000
	recursions        = 1000
	hogsPerProcessor  = 2
	samplesBesideHogs = 200
	blockingCalls     = 200
	echoConnections   = 64
	echoesEach        = 1000
	echoSize          = 64
	ringHops          = 3 * million
	settlingTime      = 50 * time.Millisecond
)

// sumOver runs body(0) to body(count-1) as goroutines, and adds up what they return.
func sumOver(count int, body func(index uint64) uint64) (total uint64) {
	parts := make([]uint64, count)
	var group sync.WaitGroup
	group.Add(count)
	for index := range parts {
		part := &parts[index]
		go func() {
			*part = body(uint64(index))
			group.Done()
		}()
	}
	group.Wait()
	for _, part := range parts {
		total += part
	}
	return total
}

func oneIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

func yield() (float64, uint64) {
	start := time.Now()
	total := sumOver(yielders, func(uint64) (count uint64) {
		for ; count < yieldsEach; count++ {
			runtime.Gosched()
		}
		return count
	})
	return nanosecondsPer(start, total), total
}

func spawn() (float64, uint64) {
	start := time.Now()
	total := sumOver(million, func(index uint64) uint64 { return index })
	return nanosecondsPer(start, million), total
}

func pingPong() (float64, uint64) {
	ping, pong := make(chan uint64), make(chan uint64)
	go func() {
		for ball := range ping {
			pong <- ball + 1
		}
	}()
	start := time.Now()
	var ball uint64
	for range million {
		ping <- ball
		ball = <-pong
	}
	close(ping)
	return nanosecondsPer(start, million), ball
}

func buffered() (float64, uint64) {
	queue := make(chan uint64, bufferCapacity)
	start := time.Now()
	go func() {
		sumOver(producers, func(uint64) uint64 {
			for value := range uint64(million) {
				queue <- value
			}
			return 0
		})
		close(queue)
	}()
	total := sumOver(producers, func(uint64) (sum uint64) {
		for value := range queue {
			sum += value
		}
		return sum
	})
	return nanosecondsPer(start, producers*million), total
}

func selectOfFour() (float64, uint64) {
	var queues [producers]chan uint64
	start := time.Now()
	for i := range queues {
		queue := make(chan uint64, bufferCapacity)
		queues[i] = queue
		go func() {
			for value := range uint64(million) {
				queue <- value
			}
		}()
	}
	var total, value uint64
	for range producers * million {
		select {
		case value = <-queues[0]:
		case value = <-queues[1]:
		case value = <-queues[2]:
		case value = <-queues[3]:
		}
		total += value
	}
	return nanosecondsPer(start, producers*million), total
}

func mutex() (float64, uint64) {
	var lock sync.Mutex
	var total uint64
	start := time.Now()
	sumOver(lockers, func(uint64) uint64 {
		for range locksEach {
			lock.Lock()
			total++
			lock.Unlock()
		}
		return 0
	})
	return nanosecondsPer(start, lockers*locksEach), total
}

// Go's pending timers need no goroutines, and reusing one timer is its cheapest timeout.
func timeout() (float64, uint64) {
	for index := range million {
		time.AfterFunc(time.Hour+time.Duration(index*7919%million)*time.Millisecond, func() {})
	}
	time.Sleep(settlingTime)

	ping, pong := make(chan uint64, 1), make(chan uint64, 1)
	go func() {
		for ball := range ping {
			pong <- ball + 1
		}
	}()
	timer := time.NewTimer(cancelledTimeout)
	start := time.Now()
	var ball uint64
	for range million {
		ping <- ball
		timer.Reset(cancelledTimeout)
		select {
		case ball = <-pong:
		case <-timer.C:
		}
	}
	close(ping)
	return nanosecondsPer(start, million), ball
}

func task() (float64, uint64) {
	start := time.Now()
	var total uint64
	for index := range uint64(million) {
		result := make(chan uint64, 1)
		go func() { result <- index }()
		total += <-result
	}
	return nanosecondsPer(start, million), total
}

func skynetSum(first, leaves uint64) (total uint64) {
	if leaves == 1 {
		return first
	}
	sums := make(chan uint64, skynetChildren)
	share := leaves / skynetChildren
	for child := range uint64(skynetChildren) {
		from := first + child*share
		go func() { sums <- skynetSum(from, share) }()
	}
	for range skynetChildren {
		total += <-sums
	}
	return total
}

func skynet() (float64, uint64) {
	start := time.Now()
	total := skynetSum(0, million)
	return milliseconds(start), total
}

func sieve() (float64, uint64) {
	start := time.Now()
	numbers := make(chan uint64)
	go func(numbers chan<- uint64) {
		for number := uint64(2); number <= lastPrime; number++ {
			numbers <- number
		}
		close(numbers)
	}(numbers)
	var total uint64
	for prime, more := <-numbers; more; prime, more = <-numbers {
		total += prime
		survivors := make(chan uint64)
		go func(numbers <-chan uint64, divisor uint64) {
			for number := range numbers {
				if number%divisor != 0 {
					survivors <- number
				}
			}
			close(survivors)
		}(numbers, prime)
		numbers = survivors
	}
	return milliseconds(start), total
}

func sleep() (float64, uint64) {
	before := cpuNanoseconds()
	rested := sumOver(sleepers, func(index uint64) uint64 {
		length := time.Duration(50_000+index*7919%50_000) * time.Microsecond
		start := time.Now()
		for range sleepsEach {
			time.Sleep(length)
		}
		return oneIf(time.Since(start) >= sleepsEach*length)
	})
	return (cpuNanoseconds() - before) / (sleepers * sleepsEach), rested
}

// parkedBelow gives the resident memory of a goroutine that waits under so many frames.
func parkedBelow(frames uint64) (float64, uint64) {
	gate := make(chan uint64)
	var arrived, finished sync.WaitGroup
	var resumed atomic.Uint64
	park := func() {
		arrived.Done()
		resumed.Add(waitBelow(frames, gate))
		finished.Done()
	}
	before := residentBytes()
	arrived.Add(million)
	finished.Add(million)
	for range million {
		go park()
	}
	arrived.Wait()
	time.Sleep(settlingTime)
	growth := residentBytes() - before
	close(gate)
	finished.Wait()
	return growth / million, resumed.Load()
}

type frame [8]uint64

//go:noinline
func descend(depth uint64, caller *frame) uint64 {
	if depth == 0 {
		return 0
	}
	var own frame
	own[depth%8] = caller[(depth+1)%8] + 1
	return descend(depth-1, &own) + own[depth%8]
}

func recursion() (float64, uint64) {
	sums := make(chan uint64)
	start := time.Now()
	var total uint64
	for range recursions {
		go func() { sums <- descend(recursionDepth, &frame{}) }()
		total += <-sums
	}
	return nanosecondsPer(start, recursions*recursionDepth), total
}

// besideHogs takes samples, in microseconds, while call-free loops want every P, and gives a
// percentile and the number of sound samples.
func besideHogs(percentile int, measure func() (sample float64, sound bool)) (float64, uint64) {
	var stop atomic.Bool
	var spinning, hogs sync.WaitGroup
	for range hogsPerProcessor * runtime.GOMAXPROCS(0) {
		spinning.Add(1)
		hogs.Go(func() {
			spinning.Done()
			for !stop.Load() {
			}
		})
	}
	spinning.Wait()

	samples := make([]float64, samplesBesideHogs)
	var soundSamples uint64
	for i := range samples {
		sample, sound := measure()
		samples[i] = sample
		soundSamples += oneIf(sound)
	}
	stop.Store(true)
	hogs.Wait()
	slices.Sort(samples)
	return samples[samplesBesideHogs*percentile/100-1], soundSamples
}

func lateness() (float64, uint64) {
	return besideHogs(99, func() (float64, bool) {
		start := time.Now()
		time.Sleep(time.Millisecond)
		late := (milliseconds(start) - 1) * 1000
		return late, late >= 0
	})
}

// Go has no empty stop. ReadMemStats is the usual way to make one, and does little during it.
func stopTheWorld() (float64, uint64) {
	return besideHogs(50, func() (float64, bool) {
		var stats runtime.MemStats
		time.Sleep(time.Millisecond)
		start := time.Now()
		runtime.ReadMemStats(&stats)
		return milliseconds(start) * 1000, stats.Sys != 0
	})
}

func blocking() (float64, uint64) {
	start := time.Now()
	completed := sumOver(blockingCalls, func(uint64) uint64 {
		left := syscall.Timespec{Nsec: 20_000_000}
		for {
			// Go's preemption signal can interrupt a system call.
			if err := syscall.Nanosleep(&left, &left); err != syscall.EINTR {
				return oneIf(err == nil)
			}
		}
	})
	return milliseconds(start), completed
}
