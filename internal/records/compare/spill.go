package compare

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"

	"github.com/sinkworker/sinkworker/connect"
)

// chunkBytes is how much of a pile stays in memory.
const chunkBytes = 8 << 10

// entry is an item as it is spilled.
type entry struct {
	target     int
	action     connect.Action
	standing   Standing
	origin     Origin
	key, where []byte
	parts      []part
}

// spill is a temporary file that holds the chunks of any number of piles.
type spill struct {
	file *os.File
	size int64
	err  error // the first; nothing is written or read after it
}

// pile is a list of entries, in the order in which they were added.
type pile struct {
	chunks []chunk
	rest   []byte
}

type chunk struct {
	at   int64
	size int
}

// newSpill leaves no name behind, so the file goes with the process however that ends.
func newSpill() (*spill, error) {
	file, err := os.CreateTemp("", "sinkworker-verify-")
	if err != nil {
		return nil, explainSpill(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &spill{file: file}, nil
}

func explainSpill(err error) error {
	return fmt.Errorf("%w (TMPDIR must name a directory with room for about 200 bytes a record)", err)
}

func (s *spill) add(p *pile, e *entry) {
	b := append(p.rest, byte(e.action), byte(e.standing))
	for _, n := range [...]int64{int64(e.target), int64(e.origin.Partition), e.origin.Offset, int64(e.origin.Kin), int64(len(e.key)), int64(len(e.where)), int64(len(e.parts))} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	b = append(append(b, e.key...), e.where...)
	for _, part := range e.parts {
		b = binary.LittleEndian.AppendUint64(b, uint64(part))
	}
	if p.rest = b; len(b) < chunkBytes {
		return
	}
	if s.err == nil {
		if _, err := s.file.Write(b); err != nil {
			s.err = explainSpill(err)
		}
	}
	p.chunks, p.rest = append(p.chunks, chunk{s.size, len(b)}), b[:0]
	s.size += int64(len(b))
}

// read reuses the entry that it yields, and its memory.
func (s *spill) read(p *pile) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		var e entry
		var buffer []byte
		for i := 0; i <= len(p.chunks) && s.err == nil; i++ {
			b := p.rest
			if i < len(p.chunks) {
				buffer = append(buffer[:0], make([]byte, p.chunks[i].size)...)
				_, s.err = s.file.ReadAt(buffer, p.chunks[i].at)
				b = buffer
			}
			for len(b) > 0 && s.err == nil {
				if b = e.decode(b); !yield(&e) {
					return
				}
			}
		}
	}
}

func (e *entry) decode(b []byte) (rest []byte) {
	e.action, e.standing, b = connect.Action(b[0]), Standing(b[1]), b[2:]
	next := func() int64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return int64(n)
	}
	e.target, e.origin = int(next()), Origin{int(next()), next(), Kin(next())}
	key, where, parts := next(), next(), next()
	e.key, e.where, b = b[:key], b[key:key+where], b[key+where:]
	e.parts = e.parts[:0]
	for range parts {
		e.parts, b = append(e.parts, part(binary.LittleEndian.Uint64(b))), b[8:]
	}
	return b
}
