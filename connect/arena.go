package connect

// Arena hands out the memory for one batch's values, so that converters and
// transforms allocate nothing per record. The zero Arena is ready to use. It is
// not safe for concurrent use.
type Arena struct {
	values slab[Value]
	bytes  slab[byte]
}

// A chunk is about 48 KiB: an idle task keeps little, and little is wasted.
const (
	valuesPerChunk = 2 << 10
	bytesPerChunk  = 48 << 10
)

// Values returns n null values, valid until Reset.
func (a *Arena) Values(n int) []Value { return a.values.take(n, valuesPerChunk) }

// Bytes returns n zero bytes, valid until Reset.
func (a *Arena) Bytes(n int) []byte { return a.bytes.take(n, bytesPerChunk) }

// Copy returns a copy of b, valid until Reset.
func (a *Arena) Copy(b []byte) []byte {
	out := a.Bytes(len(b))
	copy(out, b)
	return out
}

// Size returns the number of bytes handed out since the last Reset.
func (a *Arena) Size() int { return a.values.taken*valueSize + a.bytes.taken }

// Reset takes back and zeroes everything that was handed out.
func (a *Arena) Reset() {
	a.values.reset()
	a.bytes.reset()
}

type slab[T any] struct {
	free   []T   // the rest of chunks[inUse-1]
	chunks [][]T // kept across resets
	inUse  int
	taken  int
}

func (s *slab[T]) take(n, chunkLen int) []T {
	s.taken += n
	if n > len(s.free) {
		if n > chunkLen/4 {
			return make([]T, n)
		}
		s.nextChunk(chunkLen)
	}
	out := s.free[:n:n]
	s.free = s.free[n:]
	return out
}

func (s *slab[T]) nextChunk(chunkLen int) {
	if s.inUse == len(s.chunks) {
		s.chunks = append(s.chunks, make([]T, chunkLen))
	}
	s.free = s.chunks[s.inUse]
	s.inUse++
}

func (s *slab[T]) reset() {
	for i, chunk := range s.chunks[:s.inUse] {
		if i == s.inUse-1 {
			chunk = chunk[:len(chunk)-len(s.free)]
		}
		clear(chunk)
	}
	s.free, s.inUse, s.taken = nil, 0, 0
}
