package httpclient

import (
	"io"
	"sync"
	"sync/atomic"
)

// writeBufferBytes is the size of a connection's buffer.
const writeBufferBytes = 32 << 10

var buffers sync.Pool

// Buffer is memory for a request's body. Large bodies would otherwise be most of a sink's garbage.
type Buffer struct {
	Bytes []byte

	reused     bool
	unfinished atomic.Int32 // the readers that have not reached the end
}

// NewBuffer returns an empty Buffer with room for size bytes. A small one is not reused, since the transport sends the
// headers and the body in one write only from a reader that it knows.
func NewBuffer(size int) *Buffer {
	if size < writeBufferBytes {
		return &Buffer{Bytes: make([]byte, 0, size)}
	}
	if b, ok := buffers.Get().(*Buffer); ok && cap(b.Bytes) >= size {
		return b
	}
	return &Buffer{Bytes: make([]byte, 0, size+size/8), reused: true}
}

// Release lets a later request have the memory, unless the transport may still read it: a server can answer before it
// has the whole body.
func (b *Buffer) Release() {
	if b != nil && b.reused && b.unfinished.Load() == 0 {
		buffers.Put(b)
	}
}

func (b *Buffer) open(body []byte) io.ReadCloser {
	b.unfinished.Add(1)
	return io.NopCloser(&bodyReader{b, body})
}

type bodyReader struct {
	buffer *Buffer
	rest   []byte
}

func (r *bodyReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.rest)
	if r.rest = r.rest[n:]; len(r.rest) == 0 {
		r.buffer.unfinished.Add(-1)
	}
	return n, nil
}
