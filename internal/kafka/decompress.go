package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// MaxBatchBytes is the most that one Kafka record batch may decompress to.
const MaxBatchBytes = 256 << 20

var errTruncatedFrame = errors.New("the compressed data is cut short")

// decompressor serves one consumer. The client's own takes over twice the CPU
// time for LZ4, and once wrapped in a budget it can't be held to MaxBatchBytes.
type decompressor struct {
	// lastExpansion is how far the last batch grew, in sixteenths. It sizes the
	// next one's buffer, since most codecs don't say beforehand.
	lastExpansion atomic.Int64
}

// decompress returns a batch's records in a pooled buffer.
func (d *decompressor) decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	guess := min(int64(len(src))*max(d.lastExpansion.Load(), 16)/16, int64(len(src))+1<<20)
	out := &inflated{bytes: bytePool.get(int(guess))}
	var err error
	switch codec {
	case kgo.CodecNone:
		out.bytes = append(out.bytes, src...)
	case kgo.CodecGzip:
		err = out.gzip(src)
	case kgo.CodecSnappy:
		err = out.snappy(src)
	case kgo.CodecLz4:
		err = out.lz4(src)
	case kgo.CodecZstd:
		err = out.zstd(src)
	default:
		err = fmt.Errorf("compression codec %d is unknown", codec)
	}
	if err != nil {
		return nil, err
	}
	d.lastExpansion.Store(int64(len(out.bytes))*17/int64(len(src)+1) + 1)
	return out.bytes, nil
}

// inflated is a pooled buffer that refuses to grow past MaxBatchBytes.
type inflated struct{ bytes []byte }

// spare returns the unused part of the buffer, at least n bytes.
func (f *inflated) spare(n int) ([]byte, error) {
	if used := len(f.bytes); cap(f.bytes)-used < n {
		if n > MaxBatchBytes-used {
			return nil, kgo.ErrMaxDecompress
		}
		larger := append(bytePool.get(min(max(used+n, 2*used), MaxBatchBytes)), f.bytes...)
		bytePool.put(f.bytes)
		f.bytes = larger
	}
	return f.bytes[len(f.bytes):cap(f.bytes)], nil
}

func (f *inflated) keep(n int) { f.bytes = f.bytes[:len(f.bytes)+n] }

func (f *inflated) readAll(r io.Reader) error {
	for {
		spare, err := f.spare(1)
		if err != nil {
			return err
		}
		n, err := r.Read(spare)
		f.keep(n)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func (f *inflated) gzip(src []byte) error {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return err
	}
	return f.readAll(r)
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxBatchBytes), zstd.WithDecoderLowmem(true))
})

func (f *inflated) zstd(src []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	if header := new(zstd.Header); header.Decode(src) == nil && header.HasFCS {
		if _, err := f.spare(int(min(header.FrameContentSize, MaxBatchBytes+1))); err != nil {
			return err
		}
	}
	f.bytes, err = decoder.DecodeAll(src, f.bytes)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return kgo.ErrMaxDecompress
	}
	return err
}

// snappy reads one bare block, or the sized blocks that Java's library writes.
func (f *inflated) snappy(src []byte) error {
	const javaMagic, javaHeaderSize = "\x82SNAPPY\x00", 16
	if len(src) < javaHeaderSize || !bytes.HasPrefix(src, []byte(javaMagic)) {
		return f.snappyBlock(src)
	}
	for src = src[javaHeaderSize:]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return errTruncatedFrame
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		if err := f.snappyBlock(src[4:end]); err != nil {
			return err
		}
		src = src[end:]
	}
	return nil
}

func (f *inflated) snappyBlock(block []byte) error {
	n, err := s2.DecodedLen(block)
	if err != nil {
		return err
	}
	spare, err := f.spare(n)
	if err != nil {
		return err
	}
	f.keep(n)
	_, err = s2.Decode(spare, block)
	return err
}

// lz4 walks an LZ4 frame and decodes each block in place, which saves the
// library reader's copy. The frame's checksums are skipped, since the batch's
// own has been checked.
func (f *inflated) lz4(src []byte) error {
	const (
		magic                                     = "\x04\x22\x4d\x18"
		blockChecksums, contentSize, dictionaryID = 1 << 4, 1 << 3, 1 << 0
		storedBlock                               = 1 << 31
	)
	if len(src) < 7 || !bytes.HasPrefix(src, []byte(magic)) || src[4]&dictionaryID != 0 {
		return errors.New("the data is not an LZ4 frame that Kafka would write")
	}
	flags, maxBlock := src[4], 1<<(8+2*(src[5]>>4&7))
	at, trailer := 7, 0
	if flags&contentSize != 0 {
		at += 8
	}
	if flags&blockChecksums != 0 {
		trailer = 4
	}
	for at+4 <= len(src) {
		word := binary.LittleEndian.Uint32(src[at:])
		size := int(word &^ storedBlock)
		if word == 0 {
			return nil
		}
		if size > len(src)-at-4 {
			break
		}
		if err := f.lz4Block(src[at+4:at+4+size], word&storedBlock != 0, maxBlock); err != nil {
			return err
		}
		at += 4 + size + trailer
	}
	return errTruncatedFrame
}

func (f *inflated) lz4Block(block []byte, stored bool, maxBlock int) error {
	const window = 64 << 10 // how far back a block may refer
	for need := len(block); ; {
		spare, err := f.spare(need)
		if err != nil {
			return err
		}
		if stored {
			f.keep(copy(spare, block))
			return nil
		}
		n, err := lz4.UncompressBlockWithDict(block, spare, f.bytes[max(len(f.bytes)-window, 0):])
		if err == nil {
			f.keep(n)
			return nil
		}
		// The library reports a short buffer and bad data alike.
		if len(spare) >= maxBlock {
			return err
		}
		need = min(2*len(spare)+1, maxBlock)
	}
}
