package plugin

import (
	"os"
	"syscall"

	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
)

// Only pages that a batch has touched take memory. A further writer, or a larger
// batch, uses the socket.
const (
	slotBytes   = wire.MaxKeptBuffer
	slotCount   = 64
	sharedBytes = slotCount * slotBytes
)

// sharedMemory is the worker's side of the capability SHARED_MEMORY. The worker
// only writes to it, so a plugin can spoil nothing but its own batches.
type sharedMemory struct {
	file *os.File
	free chan int64 // where each slot starts that no writer has
}

// newSharedMemory returns one with no file and no slots if the system gives none.
func newSharedMemory() *sharedMemory {
	m := &sharedMemory{file: newMemoryFile(), free: make(chan int64, slotCount)}
	for i := int64(0); i < slotCount && m.file != nil; i++ {
		m.free <- i * slotBytes
	}
	return m
}

// slot is one writer's part. It is mapped by itself, and so outlasts the process.
type slot struct {
	bytes []byte
	start int64
	free  chan<- int64
}

// take returns nil if there is no slot to be had.
func (m *sharedMemory) take() *slot {
	s := &slot{free: m.free}
	select {
	case s.start = <-m.free:
	default:
		return nil
	}
	if raw, err := m.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { s.bytes = mapMemory(int(fd), s.start, slotBytes) }) // it fails once the process is gone
	}
	if s.bytes == nil {
		return nil
	}
	return s
}

// release must wait until the plugin's Writer is closed.
func (s *slot) release() {
	dropPages(s.bytes)
	_ = syscall.Munmap(s.bytes) // it fails only for memory that is not mapped
	s.free <- s.start
}

// mapMemory returns nil if it fails.
func mapMemory(fd int, start int64, size int) []byte {
	bytes, _ := syscall.Mmap(fd, start, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	return bytes
}
