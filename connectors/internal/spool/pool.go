// Package spool holds the bytes of any number of unfinished objects within one
// memory budget, and spills the rest to disk.
package spool

import (
	"os"
	"sync"
	"time"
)

// pageSize is also the least memory that an open Buffer takes.
const pageSize = 8 << 10

// spillRetry is how long the disk is left alone after it failed.
const spillRetry = 30 * time.Second

type page = [pageSize]byte

// Pool is the budget that Buffers share. Half of its memory is for full pages,
// which spill beyond that, and half for the page that each Buffer is filling.
// It is safe for concurrent use.
type Pool struct {
	memory, disk int64
	dir          string
	recycled     sync.Pool

	mu        sync.Mutex
	fullPages int64 // in memory
	file      *os.File
	slots     int32 // the file's length in pages
	freeSlots []int32
	failure   error
	failedAt  time.Time
}

// NewPool returns a Pool that spills to dir, or to the system's temporary
// folder if dir is empty. It touches no file before it must.
func NewPool(memory, disk int64, dir string) *Pool {
	return &Pool{memory: memory, disk: disk, dir: dir, recycled: sync.Pool{New: func() any { return new(page) }}}
}

// Limits is what the users of a Pool must together stay within. A write never
// fails or waits, so keeping to them is up to the users.
type Limits struct {
	Buffers int
	Bytes   int64

	// SpillErr says why Bytes leaves out the disk for now.
	SpillErr error
}

// Limits returns the Pool's present limits.
func (p *Pool) Limits() Limits {
	p.mu.Lock()
	defer p.mu.Unlock()
	limits := Limits{Buffers: int(p.memory / 2 / pageSize), Bytes: p.memory / 2, SpillErr: p.failure}
	if p.failure == nil {
		limits.Bytes += p.disk
	}
	return limits
}

// keep takes a full page. It returns the page's slot on disk, if it spilled.
func (p *Pool) keep(full *page) (slot int32, spilled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	overBudget := (p.fullPages+1)*pageSize > p.memory/2
	if overBudget && p.disk > 0 && (p.failure == nil || time.Since(p.failedAt) > spillRetry) {
		if slot, p.failure = p.spill(full); p.failure == nil {
			return slot, true
		}
		p.failedAt = time.Now()
	}
	p.fullPages++
	return 0, false
}

func (p *Pool) spill(full *page) (int32, error) {
	if p.file == nil {
		file, err := os.CreateTemp(p.dir, "sinkworker-spill-")
		if err != nil {
			return 0, err
		}
		// With no name, the file goes when the process does, however it ends.
		if err := os.Remove(file.Name()); err != nil {
			_ = file.Close()
			return 0, err
		}
		p.file = file
	}
	if len(p.freeSlots) == 0 {
		p.freeSlots = append(p.freeSlots, p.slots)
		p.slots++
	}
	last := len(p.freeSlots) - 1
	slot := p.freeSlots[last]
	if _, err := p.file.WriteAt(full[:], int64(slot)*pageSize); err != nil {
		return 0, err
	}
	p.freeSlots = p.freeSlots[:last]
	return slot, nil
}

// readAt reads from a slot that the caller holds, which keeps the file open.
func (p *Pool) readAt(dst []byte, slot int32, offset int64) (int, error) {
	p.mu.Lock()
	file := p.file
	p.mu.Unlock()
	return file.ReadAt(dst, int64(slot)*pageSize+offset)
}

func (p *Pool) release(pages []pageRef) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, ref := range pages {
		if ref.memory != nil {
			p.recycled.Put(ref.memory)
			p.fullPages--
		} else {
			p.freeSlots = append(p.freeSlots, ref.slot)
		}
	}
	if p.file != nil && len(p.freeSlots) == int(p.slots) {
		_ = p.file.Close() // nothing in it is wanted
		p.file, p.slots, p.freeSlots = nil, 0, nil
	}
}
