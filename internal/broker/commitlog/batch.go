package commitlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// MaxBatchBytes bounds one batch, also when it is decompressed.
const MaxBatchBytes = 64 << 20

const maxHeaders = 1 << 16 // of one record

// Where the fields of a batch's header are.
const (
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	checksumAt        = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	firstTimestampAt  = 27
	maxTimestampAt    = 35
	producerAt        = 43
	producerEpochAt   = 51
	sequenceAt        = 53
	countAt           = 57
	headerBytes       = 61
)

// The bits of a batch's attributes.
const (
	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
)

// A Batch is a record batch of Kafka's format 2, as it is sent and stored.
type Batch []byte

// Encode fills in a batch's length and checksum.
func Encode(batch kmsg.RecordBatch) Batch {
	batch.Magic = 2
	return Batch(batch.AppendTo(nil)).sealed()
}

func (b Batch) sealed() Batch {
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
	binary.BigEndian.PutUint32(b[checksumAt:], b.checksum())
	return b
}

func (b Batch) checksum() uint32 {
	return crc32.Checksum(b[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

// Intact reports whether b is one whole batch with the right checksum. No other
// method may be called on one that is not.
func (b Batch) Intact() bool {
	return len(b) >= headerBytes && b.size() == int64(len(b)) && b[magicAt] == 2 && uint32(b.int32(checksumAt)) == b.checksum()
}

func (b Batch) int16(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func (b Batch) size() int64         { return leaderEpochAt + int64(b.int32(lengthAt)) }
func (b Batch) first() int64        { return b.int64(0) }
func (b Batch) end() int64          { return b.first() + int64(b.int32(lastOffsetDeltaAt)) + 1 }
func (b Batch) count() int32        { return b.int32(countAt) }
func (b Batch) has(flag int16) bool { return b.int16(attributesAt)&flag != 0 }
func (b Batch) maxTimestamp() int64 { return b.int64(maxTimestampAt) }

func (b Batch) codec() kgo.CompressionCodecType {
	return kgo.CompressionCodecType(b.int16(attributesAt) & codecMask)
}

// Producer returns the producer's ID, which is negative unless it is idempotent, and its epoch.
func (b Batch) Producer() (id int64, epoch int16) {
	return b.int64(producerAt), b.int16(producerEpochAt)
}

// Transactional reports whether the batch is part of a transaction.
func (b Batch) Transactional() bool { return b.has(transactionalFlag) }

// Compressed reports whether [Batch.Check] has to decompress the batch.
func (b Batch) Compressed() bool { return b.has(codecMask) }

// Check finds what a producer may not send. It also returns how many bytes it had to decompress.
func (b Batch) Check() (unpacked int, err error) {
	switch {
	case b.count() < 1 || b.count()-1 != b.int32(lastOffsetDeltaAt):
		return 0, fmt.Errorf("the batch claims %d records, the last at offset %d", b.count(), b.int32(lastOffsetDeltaAt))
	case b.has(logAppendTimeFlag):
		return 0, errors.New("a producer cannot set the timestamp type LogAppendTime")
	case b.has(controlFlag):
		return 0, errors.New("a producer cannot send a control batch")
	}
	var next int64
	inOrder := true
	err = b.eachRecord(func(r record) {
		inOrder = inOrder && r.offset == b.first()+next
		next++
		unpacked += len(r.raw)
	})
	if err != nil {
		return MaxBatchBytes, err
	}
	if !inOrder {
		return unpacked, errors.New("the offsets of the batch's records are malformed")
	}
	return unpacked, nil
}

type record struct {
	raw               []byte
	offset, timestamp int64
	key               []byte
	tombstone         bool
}

// kgo makes a decompressor with a size limit only as part of a client.
var newDecompressor = sync.OnceValues(func() (kgo.Decompressor, error) {
	client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(MaxBatchBytes)) // never connects
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), nil
})

func (b Batch) unpack() ([]byte, error) {
	if !b.Compressed() {
		return b[headerBytes:], nil
	}
	decompressor, err := newDecompressor()
	if err != nil {
		return nil, err
	}
	records, err := decompressor.Decompress(b[headerBytes:], b.codec())
	if errors.Is(err, kgo.ErrMaxDecompress) {
		return nil, fmt.Errorf("the batch decompresses to more than %d bytes", MaxBatchBytes)
	} else if err != nil {
		return nil, fmt.Errorf("the batch does not decompress: %w", err)
	}
	return records, nil
}

func (b Batch) eachRecord(visit func(record)) error {
	records, err := b.unpack()
	if err != nil {
		return err
	}
	all := kbin.Reader{Src: records}
	for i := range b.count() {
		rest := all.Src
		fields := kbin.Reader{Src: all.Span(int(all.Varint()))}
		r := record{raw: rest[:len(rest)-len(all.Src)]}
		fields.Int8() // attributes
		r.timestamp = b.int64(firstTimestampAt) + fields.Varlong()
		r.offset = b.first() + int64(fields.Varint())
		r.key = fields.VarintBytes()
		r.tombstone = fields.VarintBytes() == nil
		headers := fields.Varint()
		if headers > maxHeaders {
			return fmt.Errorf("record %d has more than %d headers", i, maxHeaders)
		}
		for h := headers; h > 0 && fields.Ok(); h-- {
			fields.Span(int(fields.Varint())) // the name, which cannot be null
			fields.VarintBytes()
		}
		if !fields.Ok() || len(fields.Src) > 0 || headers < 0 {
			return fmt.Errorf("record %d of %d is malformed", i, b.count())
		}
		visit(r)
	}
	if len(all.Src) > 0 {
		return fmt.Errorf("%d bytes follow the batch's last record", len(all.Src))
	}
	return nil
}

// filter returns the batch with only some of its records. It spans the same
// offsets and sequence numbers, even if none is left.
func (b Batch) filter(keep func(record) bool) (Batch, error) {
	var records []byte
	var count int32
	err := b.eachRecord(func(r record) {
		if keep(r) {
			records = append(records, r.raw...)
			count++
		}
	})
	if err != nil || count == b.count() {
		return b, err
	}
	codec := kgo.CodecNone
	if count > 0 && b.Compressed() {
		compressor, err := compressors[b.codec()]()
		if err != nil {
			return nil, err
		}
		records, codec = compressor.Compress(new(bytes.Buffer), records)
		if codec == kgo.CodecError {
			return nil, errors.New("the batch does not compress")
		}
	}
	kept := slices.Concat(b[:headerBytes], records)
	binary.BigEndian.PutUint16(kept[attributesAt:], uint16(b.int16(attributesAt)&^codecMask|int16(codec)))
	binary.BigEndian.PutUint32(kept[countAt:], uint32(count))
	return kept.sealed(), nil
}

var compressors = map[kgo.CompressionCodecType]func() (kgo.Compressor, error){
	kgo.CodecGzip:   compressorOf(kgo.GzipCompression()),
	kgo.CodecSnappy: compressorOf(kgo.SnappyCompression()),
	kgo.CodecLz4:    compressorOf(kgo.Lz4Compression()),
	kgo.CodecZstd:   compressorOf(kgo.ZstdCompression()),
}

func compressorOf(codec kgo.CompressionCodec) func() (kgo.Compressor, error) {
	return sync.OnceValues(func() (kgo.Compressor, error) { return kgo.DefaultCompressor(codec) })
}

// newMarker returns the control batch that ends a transaction.
func newMarker(t Transaction, commit bool) Batch {
	key := kmsg.ControlRecordKey{Type: kmsg.ControlRecordKeyTypeAbort}
	if commit {
		key.Type = kmsg.ControlRecordKeyTypeCommit
	}
	r := kmsg.Record{Key: key.AppendTo(nil), Value: new(kmsg.EndTxnMarker).AppendTo(nil)}
	r.Length = int32(len(r.AppendTo(nil)) - 1) // without the one byte of the length itself
	now := time.Now().UnixMilli()
	return Encode(kmsg.RecordBatch{
		Attributes: transactionalFlag | controlFlag, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: t.Producer, ProducerEpoch: t.Epoch, FirstSequence: -1, NumRecords: 1, Records: r.AppendTo(nil),
	})
}

// commits reports whether a control batch is the marker of a commit.
func (b Batch) commits() bool {
	var key kmsg.ControlRecordKey
	var keyErr error
	err := b.eachRecord(func(r record) { keyErr = key.ReadFrom(r.key) })
	return err == nil && keyErr == nil && key.Type == kmsg.ControlRecordKeyTypeCommit
}
