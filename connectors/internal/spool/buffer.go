package spool

import (
	"hash/crc32"
	"io"
	"io/fs"
	"sync"
)

// Buffer is a sequence of bytes that is first written, by one goroutine, and
// then read.
type Buffer struct {
	pool *Pool
	full []pageRef
	tail *page
	size int64
	crc  uint32 // of the full pages

	// An HTTP transport may still read a body after its request has returned.
	mu       sync.Mutex
	released bool
}

type pageRef struct {
	memory *page // nil if it spilled
	slot   int32
}

// NewBuffer returns an empty Buffer, which must be released.
func (p *Pool) NewBuffer() *Buffer {
	return &Buffer{pool: p, tail: p.recycled.Get().(*page)}
}

// Append adds data to the end.
func (b *Buffer) Append(data []byte) {
	for len(data) > 0 {
		n := copy(b.tail[b.size%pageSize:], data)
		data = data[n:]
		if b.size += int64(n); b.size%pageSize == 0 {
			b.turnPage()
		}
	}
}

// Write is Append as an [io.Writer]. It never fails.
func (b *Buffer) Write(data []byte) (int, error) {
	b.Append(data)
	return len(data), nil
}

func (b *Buffer) turnPage() {
	b.crc = crc32.Update(b.crc, crc32.IEEETable, b.tail[:])
	if slot, spilled := b.pool.keep(b.tail); spilled {
		b.full = append(b.full, pageRef{slot: slot})
		return
	}
	b.full = append(b.full, pageRef{memory: b.tail})
	b.tail = b.pool.recycled.Get().(*page)
}

// Size returns the number of bytes written.
func (b *Buffer) Size() int64 { return b.size }

// Checksum returns the CRC-32 of the bytes written, until the Buffer is released.
func (b *Buffer) Checksum() uint32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.released {
		return 0
	}
	return crc32.Update(b.crc, crc32.IEEETable, b.tail[:b.size%pageSize])
}

// Reader returns a new reader of the bytes written.
func (b *Buffer) Reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.size) }

// ReadAt implements [io.ReaderAt]. It fails once the Buffer is released.
func (b *Buffer) ReadAt(dst []byte, offset int64) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.released {
		return 0, fs.ErrClosed
	}
	read := 0
	for read < len(dst) {
		if offset >= b.size {
			return read, io.EOF
		}
		index, start := int(offset/pageSize), offset%pageSize
		n := min(int64(len(dst)-read), pageSize-start, b.size-offset)
		switch part := dst[read:][:n]; {
		case index == len(b.full):
			copy(part, b.tail[start:])
		case b.full[index].memory != nil:
			copy(part, b.full[index].memory[start:])
		default:
			if _, err := b.pool.readAt(part, b.full[index].slot, start); err != nil {
				return read, err
			}
		}
		read, offset = read+int(n), offset+n
	}
	return read, nil
}

// Release gives the memory and disk back. Further calls do nothing.
func (b *Buffer) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.released {
		b.pool.release(b.full)
		b.pool.recycled.Put(b.tail)
		b.released, b.full, b.tail = true, nil, nil
	}
}
