package commitlog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"sync"
)

const (
	segmentSuffix = ".dat"
	indexInterval = 16 << 10 // bytes of a segment for each entry of its index
)

// A segment is one file of batches, named for an offset that none of them is below.
type segment struct {
	path         string
	base, size   int64
	maxTimestamp int64
	// index is empty until the segment is read, and is dropped again in time, so
	// that memory follows what consumers read and not what the log holds.
	index []place
}

// A place is where in its segment the batch with that first offset begins.
type place struct{ offset, position int64 }

func newSegment(dir string, base int64) *segment {
	return &segment{path: filepath.Join(dir, strconv.FormatInt(base, 10)+segmentSuffix), base: base, maxTimestamp: math.MinInt64}
}

// grow accounts for a batch at the end of the file.
func (s *segment) grow(b Batch) {
	s.size += int64(len(b))
	s.maxTimestamp = max(s.maxTimestamp, b.maxTimestamp())
}

func (s *segment) write(b Batch) error {
	f, err := os.OpenFile(s.path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(b, s.size); err != nil {
		err = errors.Join(err, f.Truncate(s.size))
	}
	return errors.Join(err, f.Close())
}

var errDamaged = errors.New("a batch is damaged")

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 2*indexInterval) }}

// scan visits the batches from a position on, until visit returns false. A batch
// is valid only during its visit.
func (s *segment) scan(position int64, visit func(b Batch, position int64) bool) error {
	if position >= s.size {
		return nil
	}
	f, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	r := readers.Get().(*bufio.Reader)
	defer readers.Put(r)
	r.Reset(io.NewSectionReader(f, position, s.size-position))

	var b Batch
	for ; position < s.size; position += int64(len(b)) {
		if b, err = readBatch(r, b, s.size-position); err != nil {
			return fmt.Errorf("%s, at byte %d: %w", s.path, position, err)
		}
		if !visit(b, position) {
			break
		}
	}
	return nil
}

func readBatch(r *bufio.Reader, buffer Batch, left int64) (Batch, error) {
	if left < headerBytes {
		return nil, errDamaged
	}
	header, err := r.Peek(headerBytes)
	if err != nil {
		return nil, err
	}
	size := Batch(header).size()
	if size < headerBytes || size > min(left, 2*MaxBatchBytes) {
		return nil, errDamaged
	}
	b := slices.Grow(buffer[:0], int(size))[:size]
	if _, err := io.ReadFull(r, b); err != nil {
		return nil, err
	}
	if !b.Intact() {
		return nil, errDamaged
	}
	return b, nil
}

// scanFrom visits the batches that end after an offset, and indexes what it passes.
func (s *segment) scanFrom(offset int64, visit func(Batch) bool) error {
	var from, indexed int64
	if after := sort.Search(len(s.index), func(i int) bool { return s.index[i].offset > offset }); after > 0 {
		from = s.index[after-1].position
	}
	if n := len(s.index); n > 0 {
		indexed = s.index[n-1].position
	}
	return s.scan(from, func(b Batch, position int64) bool {
		if position >= indexed+indexInterval {
			s.index, indexed = append(s.index, place{b.first(), position}), position
		}
		return b.end() <= offset || visit(b)
	})
}
