package main

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const (
	ballastPerRecord = 256 // more than any workload writes
	ballastStep      = 64 << 20
)

// ballast is memory that has been touched, and is freed just ahead of a run's output. A virtual machine hands pages
// that stay free back to its host, and their next use costs several times as much. Without ballast, a run's system
// time would depend on what the run before it had freed, and on how long ago.
type ballast struct {
	t     harness.T
	steps [][]byte
	freed int64
}

func newBallast(t harness.T, records int64) *ballast {
	b := &ballast{t: t}
	t.Cleanup(func() { b.freeFor(records * ballastPerRecord) })
	for held := int64(0); held < records*ballastPerRecord; held += ballastStep {
		step, err := unix.Mmap(-1, 0, ballastStep, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		harness.Check(t, err)
		preferHugePages(step)
		for i := 0; i < len(step); i += os.Getpagesize() {
			step[i] = 1
		}
		b.steps = append(b.steps, step)
	}
	return b
}

// freeFor frees as much as an output of that size has taken, and one step more.
func (b *ballast) freeFor(size int64) {
	for ; len(b.steps) > 0 && b.freed < size+ballastStep; b.freed += ballastStep {
		harness.Check(b.t, unix.Munmap(b.steps[0]))
		b.steps = b.steps[1:]
	}
}

// preferHugePages makes memory quick to touch and to free. It is only a hint.
func preferHugePages(memory []byte) {
	const madviseHugePage = 14 // package unix names it only for Linux, and this must compile elsewhere
	_ = unix.Madvise(memory, madviseHugePage)
}
