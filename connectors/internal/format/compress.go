package format

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// Compression is a compression method.
type Compression uint8

// The methods. As a Codec of Avro, Gzip means deflate. LZ4 and Brotli are only
// Codecs of Parquet.
const (
	None Compression = iota
	Gzip
	Snappy
	Zstd
	LZ4
	Brotli
)

// Extension returns what the method adds to an object's name.
func (c Compression) Extension() string {
	switch c {
	case Gzip:
		return ".gz"
	case Snappy:
		return ".snappy"
	case Zstd:
		return ".zst"
	default:
		return ""
	}
}

// A compressor takes a megabyte or more, and objects may be tiny and many.
var (
	gzipWriters [gzip.BestCompression + 1]sync.Pool // by level; 0 is the default one
	zstdWriters sync.Pool
)

// compress compresses what write writes.
func compress(w io.Writer, method Compression, level int, write func(io.Writer) error) error {
	var compressor io.WriteCloser
	switch method {
	case Gzip:
		gz, ok := gzipWriters[level].Get().(*gzip.Writer)
		switch {
		case ok:
			gz.Reset(w)
		case level == 0:
			gz = gzip.NewWriter(w)
		default:
			gz, _ = gzip.NewWriterLevel(w, level) // any index of gzipWriters is a level
		}
		defer gzipWriters[level].Put(gz)
		compressor = gz
	case Zstd:
		z := takeZstd()
		defer zstdWriters.Put(z)
		z.Reset(w)
		compressor = z
	case Snappy:
		return writeSnappyStream(w, write)
	default:
		return write(w)
	}
	if err := write(compressor); err != nil {
		return err
	}
	return compressor.Close()
}

func takeZstd() *zstd.Encoder {
	z, ok := zstdWriters.Get().(*zstd.Encoder)
	if !ok {
		z, _ = zstd.NewWriter(nil, // the options are valid
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	}
	return z
}

// The stream format of snappy-java, which Aiven's connector writes: a header
// with two version numbers, and then blocks, each behind its length.
const (
	snappyHeader    = "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"
	snappyBlockSize = 32 << 10
)

func writeSnappyStream(w io.Writer, write func(io.Writer) error) error {
	if _, err := io.WriteString(w, snappyHeader); err != nil {
		return err
	}
	blocks := bufio.NewWriterSize(&snappyBlocks{w: w}, snappyBlockSize)
	if err := write(blocks); err != nil {
		return err
	}
	return blocks.Flush()
}

type snappyBlocks struct {
	w     io.Writer
	block []byte
}

func (s *snappyBlocks) Write(data []byte) (int, error) {
	for done := 0; done < len(data); done += snappyBlockSize {
		s.block = snappy.Encode(s.block[:cap(s.block)], data[done:min(done+snappyBlockSize, len(data))])
		if err := binary.Write(s.w, binary.BigEndian, uint32(len(s.block))); err != nil {
			return done, err
		}
		if _, err := s.w.Write(s.block); err != nil {
			return done, err
		}
	}
	return len(data), nil
}
