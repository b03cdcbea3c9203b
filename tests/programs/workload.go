// Computes, allocates, grows stacks, reads the clock and makes system calls, in a goroutine each,
// until the process has used two seconds of CPU time.
package main

import (
	"syscall"
	"time"
)

type tree struct{ left, right *tree }

var (
	sum    uint64
	forest [64]*tree
	now    time.Time
)

//go:noinline
func crunch() {
	for i := uint64(0); i < 100000; i++ {
		sum = sum*31 + i
	}
}

func computer() {
	for {
		crunch()
	}
}

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

//go:noinline
func plant(index int) {
	forest[index%len(forest)] = grow(12)
}

func allocator() {
	for i := 0; ; i++ {
		plant(i)
	}
}

func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

// Each new goroutine starts on a small stack, which the runtime has to move.
func stackGrower() {
	done := make(chan int)
	for {
		go func() { done <- descend(300) }()
		<-done
	}
}

func clockReader() {
	for {
		now = time.Now()
	}
}

//go:noinline
func readZeros(fd int, buffer []byte) {
	if _, err := syscall.Read(fd, buffer); err != nil && err != syscall.EINTR {
		panic(err)
	}
}

func systemCaller() {
	fd, _ := syscall.Open("/dev/zero", syscall.O_RDONLY, 0)
	buffer := make([]byte, 4096) // small, since only root samples the time in the kernel
	for {
		readZeros(fd, buffer)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	go computer()
	go allocator()
	go stackGrower()
	go clockReader()
	go systemCaller()
	for cpuTime() < 2*time.Second {
		time.Sleep(20 * time.Millisecond)
	}
}
