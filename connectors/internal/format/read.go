package format

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// maxReadRow is above any record that Kafka is set up to carry.
const maxReadRow = 256 << 20

func (f *Format) separator() string { return cmp.Or(f.Framing.AfterEach, f.Framing.Between) }

// IsReadable reports whether an object's rows can be told apart.
func (f *Format) IsReadable() bool { return f.isTyped() || f.Alone || f.separator() != "" }

// Read yields an object's rows, in a form that is equal for equal rows of any
// object. Their memory is reused.
func (f *Format) Read(object *io.SectionReader, yield func(row []byte)) error {
	switch f.Kind {
	case Avro:
		return readAvro(object, yield)
	case Parquet:
		return readParquet(object, yield)
	}
	content, err := decompress(object, f.Compression)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.CopyN(io.Discard, content, int64(len(f.Framing.Start))); err != nil {
		return err
	}
	rows := bufio.NewScanner(content)
	rows.Buffer(nil, maxReadRow)
	rows.Split(f.splitRows)
	for rows.Scan() {
		yield(rows.Bytes())
	}
	return rows.Err()
}

func (f *Format) splitRows(data []byte, atEOF bool) (advance int, row []byte, err error) {
	separator := f.separator()
	if end := bytes.Index(data, []byte(separator)); end >= 0 && !f.Alone {
		return end + len(separator), data[:end], nil
	}
	if !atEOF || len(data) == 0 && !f.Alone && f.Framing.Between == "" {
		return 0, nil, nil
	}
	return 0, bytes.TrimSuffix(append([]byte{}, data...), []byte(f.Framing.AfterEach+f.Framing.End)), bufio.ErrFinalToken
}

// ReadBack yields rows of one shape, as [Format.Read] would once they are in an object.
func (f *Format) ReadBack(shape Shape, rows [][]byte, yield func(row []byte)) error {
	if !f.isTyped() {
		for _, row := range rows {
			yield(row[:len(row)-len(f.Framing.AfterEach)])
		}
		return nil
	}
	plain := *f
	plain.Codec, plain.Compression = None, None
	var object bytes.Buffer
	if err := plain.Finish(&object, shape, inMemory(bytes.Join(rows, nil))); err != nil {
		return err
	}
	return plain.Read(inMemory(object.Bytes()).Reader(), yield)
}

type inMemory []byte

func (m inMemory) Reader() *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(m), 0, int64(len(m)))
}

func (inMemory) Checksum() uint32 { return 0 }

func decompress(r io.Reader, method Compression) (io.ReadCloser, error) {
	switch method {
	case Gzip:
		return gzip.NewReader(r)
	case Zstd:
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	case Snappy:
		_, err := io.CopyN(io.Discard, r, int64(len(snappyHeader)))
		return io.NopCloser(&snappyStream{r: r}), err
	}
	return io.NopCloser(r), nil
}

// snappyStream reads the blocks that [writeSnappyStream] writes.
type snappyStream struct {
	r    io.Reader
	rest []byte
}

func (s *snappyStream) Read(p []byte) (int, error) {
	const maxBlock = 16 << 20
	for len(s.rest) == 0 {
		var size uint32
		if err := binary.Read(s.r, binary.BigEndian, &size); err != nil {
			return 0, err
		}
		block, err := io.ReadAll(io.LimitReader(s.r, int64(min(size, maxBlock))))
		if err != nil {
			return 0, err
		}
		if n, _ := snappy.DecodedLen(block); n > maxBlock {
			return 0, errors.New("a block of it is too large")
		}
		if s.rest, err = snappy.Decode(nil, block); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}
