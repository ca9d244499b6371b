package broker

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxBatchBytes    = 64 << 20 // one batch, decompressed
	maxUnpackedBytes = 1 << 30  // all the batches of one request, decompressed
	maxHeaders       = 1 << 16  // of one record

	// The layout of a batch, and the bits of its attributes.
	lengthOffset      = 8
	magicOffset       = 16
	checksumOffset    = 17
	batchHeaderBytes  = 61
	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
)

type topicPartition struct {
	topic     string
	partition int32
}

// checkProduceSize counts a Produce request's topics and partitions before it is
// decoded, since the decoder allocates for whatever count it reads.
func checkProduceSize(r kbin.Reader, flexible bool) error {
	arrayLen, str, nullableStr, records := r.ArrayLen, r.UnsafeString, r.UnsafeNullableString, r.NullableBytes
	tags := func() {}
	if flexible {
		arrayLen, str, nullableStr, records = r.CompactArrayLen, r.UnsafeCompactString, r.UnsafeCompactNullableString, r.CompactNullableBytes
		tags = func() { kmsg.SkipTags(&r) }
	}
	nullableStr() // the transactional ID
	r.Span(6)     // acks and the timeout
	entries, payload, size := 0, 0, len(r.Src)
	for topics := arrayLen(); topics > 0 && r.Ok(); topics-- {
		str()
		partitions := arrayLen()
		if entries += 1 + max(0, int(partitions)); entries > 2*maxPartitions {
			return fmt.Errorf("it names more than %d topics and partitions", 2*maxPartitions)
		}
		for ; partitions > 0 && r.Ok(); partitions-- {
			r.Int32()
			payload += len(records())
			tags()
		}
		tags()
	}
	if size-payload > maxOtherBytes {
		return fmt.Errorf("more than %d of its bytes are not records", maxOtherBytes)
	}
	return r.Complete()
}

// produce keeps malformed batches out of the log. kfake checks only a batch's
// header, and later trusts the rest, as consumers do.
func (s *session) produce(req *request, m *kmsg.ProduceRequest) (frame, error) {
	verdicts := map[topicPartition]error{}
	var refused error
	budget := maxUnpackedBytes
	for _, t := range m.Topics {
		for _, p := range t.Partitions {
			tp := topicPartition{t.Topic, p.Partition}
			if _, twice := verdicts[tp]; twice { // one answer would stand for both
				return nil, fmt.Errorf("a Produce request names partition %d of %.250q twice", p.Partition, t.Topic)
			}
			if verdicts[tp] = s.b.unpacker.checkBatch(p.Records, &budget); verdicts[tp] != nil {
				refused = verdicts[tp]
				s.warn("records refused", "topic", fmt.Sprintf("%.250s", t.Topic), "partition", p.Partition, "cause", refused)
				// Spoiling the batch in the frame makes kfake refuse it, after its
				// own checks of the ACLs and the topic.
				p.Records[magicOffset] = 0
			}
		}
	}
	if m.Acks == 0 {
		_, err := s.engine.Write(req.frame)
		return nil, err
	}
	answer, err := s.relay(req, req.frame)
	if err != nil || refused == nil {
		return answer, err
	}

	response, err := parseResponse(answer, m)
	if err != nil {
		return nil, err
	}
	for _, t := range response.(*kmsg.ProduceResponse).Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			// Clients retry a corrupt message, and this one will not get better.
			if cause := verdicts[topicPartition{t.Topic, p.Partition}]; cause != nil && p.ErrorCode == kerr.CorruptMessage.Code {
				p.ErrorCode, p.ErrorMessage = kerr.InvalidRecord.Code, new(cause.Error())
			}
		}
	}
	return req.answer(response), nil
}

// unpacker decompresses batches within bounds of size and concurrency.
type unpacker struct {
	slots        chan struct{}
	decompressor func() (kgo.Decompressor, error)
}

func newUnpacker() *unpacker {
	return &unpacker{
		slots: make(chan struct{}, min(4, runtime.GOMAXPROCS(0))),
		// kgo makes a decompressor with a size limit only as part of a client.
		decompressor: sync.OnceValues(func() (kgo.Decompressor, error) {
			client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(maxBatchBytes)) // never connects
			if err != nil {
				return nil, err
			}
			defer client.Close()
			return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), nil
		}),
	}
}

// checkBatch finds what kfake would accept and should not. It takes the bytes
// that it decompresses from budget.
func (u *unpacker) checkBatch(raw []byte, budget *int) error {
	var batch kmsg.RecordBatch
	if batch.ReadFrom(raw) != nil {
		return nil //nolint:nilerr // kfake refuses it
	}
	switch {
	case batch.NumRecords < 1:
		return fmt.Errorf("the batch claims %d records", batch.NumRecords)
	case batch.Attributes&logAppendTimeFlag != 0:
		// kfake would change the timestamps but not the checksum, and at the next
		// start cut the log off at this batch.
		return errors.New("a producer cannot set the timestamp type LogAppendTime")
	case batch.Attributes&codecMask == 0:
		return checkRecords(batch.Records, batch.NumRecords)
	case *budget <= 0:
		return fmt.Errorf("the request decompresses to more than %d bytes", maxUnpackedBytes)
	}

	decompressor, err := u.decompressor()
	if err != nil {
		return err
	}
	u.slots <- struct{}{}
	defer func() { <-u.slots }()
	records, err := decompressor.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecMask))
	if err != nil {
		*budget -= maxBatchBytes
		if errors.Is(err, kgo.ErrMaxDecompress) {
			return fmt.Errorf("the batch decompresses to more than %d bytes", maxBatchBytes)
		}
		return fmt.Errorf("the batch does not decompress: %w", err)
	}
	*budget -= len(records)
	return checkRecords(records, batch.NumRecords)
}

func checkRecords(records []byte, count int32) error {
	all := kbin.Reader{Src: records}
	for i := range count {
		r := kbin.Reader{Src: all.Span(int(all.Varint()))}
		r.Int8()    // attributes
		r.Varlong() // timestamp
		offset := r.Varint()
		r.VarintBytes() // key
		r.VarintBytes() // value
		headers := r.Varint()
		if headers > maxHeaders {
			return fmt.Errorf("record %d has more than %d headers", i, maxHeaders)
		}
		for h := headers; h > 0 && r.Ok(); h-- {
			r.Span(int(r.Varint())) // the name, which cannot be null
			r.VarintBytes()
		}
		if !r.Ok() || len(r.Src) > 0 || offset != i || headers < 0 {
			return fmt.Errorf("record %d of %d is malformed", i, count)
		}
	}
	if len(all.Src) > 0 {
		return fmt.Errorf("%d bytes follow the batch's last record", len(all.Src))
	}
	return nil
}
