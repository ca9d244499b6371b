package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

type encoder struct {
	codec  kgo.CompressionCodecType
	encode func([]byte) []byte
}

func encoders() map[string]encoder {
	ofClient := func(codec kgo.CompressionCodec) func([]byte) []byte {
		compressor, _ := kgo.DefaultCompressor(codec)
		return func(src []byte) []byte {
			out, _ := compressor.Compress(new(bytes.Buffer), src)
			return out
		}
	}
	return map[string]encoder{
		"gzip":   {kgo.CodecGzip, ofClient(kgo.GzipCompression())},
		"snappy": {kgo.CodecSnappy, ofClient(kgo.SnappyCompression())},
		"lz4":    {kgo.CodecLz4, ofClient(kgo.Lz4Compression())},
		"zstd":   {kgo.CodecZstd, ofClient(kgo.ZstdCompression())},
		"lz4 with every option": {kgo.CodecLz4, func(src []byte) []byte {
			var out bytes.Buffer
			w := lz4.NewWriter(&out)
			_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(src))))
			_, _ = w.Write(src)
			_ = w.Close()
			return out.Bytes()
		}},
		"snappy from Java": {kgo.CodecSnappy, func(src []byte) []byte {
			out := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
			for len(src) > 0 {
				n := min(len(src), 32<<10)
				block := s2.EncodeSnappy(nil, src[:n])
				out, src = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...), src[n:]
			}
			return out
		}},
	}
}

func TestDecompressRoundTrip(t *testing.T) {
	for name, e := range encoders() {
		var d decompressor
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			unit := rapid.SliceOfN(rapid.Byte(), 1, 300).Draw(t, "unit")
			want := bytes.Repeat(unit, rapid.IntRange(1, 2000).Draw(t, "repeats"))
			got, err := d.decompress(e.encode(want), e.codec)
			if err != nil || !bytes.Equal(got, want) {
				t.Fatalf("got %d bytes and %v, want %d bytes", len(got), err, len(want))
			}
			bytePool.put(got)
		}))
	}
}

func TestDecompressRefusesAHugeBatch(t *testing.T) {
	if _, err := new(decompressor).decompress(binary.AppendUvarint(nil, MaxBatchBytes+1), kgo.CodecSnappy); !errors.Is(err, kgo.ErrMaxDecompress) {
		t.Errorf("got %v, want the limit's error", err)
	}
}

func FuzzDecompress(f *testing.F) {
	for _, e := range encoders() {
		f.Add(e.encode(bytes.Repeat([]byte("record "), 50)), uint8(e.codec))
	}
	var d decompressor
	oracle := kgo.DefaultDecompressor()
	f.Fuzz(func(t *testing.T, src []byte, codec uint8) {
		got, err := d.decompress(src, kgo.CompressionCodecType(codec%5))
		if err != nil {
			return
		}
		// The client goes on to a second frame, which Kafka never writes.
		if want, err := oracle.Decompress(src, kgo.CompressionCodecType(codec%5)); err == nil && !bytes.HasPrefix(want, got) {
			t.Fatalf("got %q, but the client's own decompressor gives %q", got, want)
		}
	})
}

func TestSizeClasses(t *testing.T) {
	sizes := map[int]int{}
	for n := 1; n < 1<<16; n++ {
		class, size := sizeClass(n)
		if size < n || size > n+n/4+1 || sizes[class] != 0 && sizes[class] != size {
			t.Fatalf("sizeClass(%d) = %d, %d; the class had size %d", n, class, size, sizes[class])
		}
		sizes[class] = size
	}
}
