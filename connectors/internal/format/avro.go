package format

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
)

const avroBlockSize = 64 << 10

var flateWriters sync.Pool

// writeAvro writes an object container file. The rows are encoded already, so
// all that is left is to frame them.
func (f *Format) writeAvro(w io.Writer, layout *node, rows *rowReader, checksum uint32) error {
	schema, err := json.Marshal(newAvroSchemas(f.ConnectMetadata).of(layout))
	if err != nil {
		return err
	}
	// The marker must be unlikely in the data, yet the same on a replay.
	seed := sha256.Sum256(binary.BigEndian.AppendUint32(bytes.Clone(schema), checksum))
	marker := seed[:16]

	out := binary.AppendVarint([]byte("Obj\x01"), 2)
	out = appendSized(appendSized(out, []byte("avro.schema")), schema)
	out = appendSized(appendSized(out, []byte("avro.codec")), []byte(avroCodecName(f.Codec)))
	out = append(append(out, 0), marker...)

	var block, compressed []byte
	for {
		if _, err := w.Write(out); err != nil {
			return err
		}
		var count int
		if block, count, err = rows.readBlock(block, avroBlockSize); err != nil || count == 0 {
			return err
		}
		if compressed, err = compressAvroBlock(compressed[:0], block, f.Codec); err != nil {
			return err
		}
		out = binary.AppendVarint(out[:0], int64(count))
		out = append(appendSized(out, compressed), marker...)
	}
}

func avroCodecName(codec Compression) string {
	switch codec {
	case Gzip:
		return "deflate"
	case Snappy:
		return "snappy"
	case Zstd:
		return "zstandard"
	default:
		return "null"
	}
}

func compressAvroBlock(dst, block []byte, codec Compression) ([]byte, error) {
	switch codec {
	case Gzip:
		deflater, ok := flateWriters.Get().(*flate.Writer)
		if !ok {
			deflater, _ = flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
		}
		defer flateWriters.Put(deflater)
		out := bytes.NewBuffer(dst)
		deflater.Reset(out)
		if _, err := deflater.Write(block); err != nil {
			return nil, err
		}
		err := deflater.Close()
		return out.Bytes(), err
	case Snappy:
		return binary.BigEndian.AppendUint32(snappy.Encode(dst[:cap(dst)], block), crc32.ChecksumIEEE(block)), nil
	case Zstd:
		z := takeZstd()
		defer zstdWriters.Put(z)
		return z.EncodeAll(block, dst), nil
	default:
		return append(dst, block...), nil
	}
}
