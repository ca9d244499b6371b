package broker

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

const maxUnpackedBytes = 1 << 30 // all the batches of one request, decompressed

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

// produce writes a request's batches, and leaves the answer to the session's
// replier, so that the next request is read while this one waits for the disk.
func (s *session) produce(req *request, m *kmsg.ProduceRequest) error {
	var names []string
	seen := map[topicPartition]bool{}
	for _, t := range m.Topics {
		names = append(names, t.Topic)
		for _, p := range t.Partitions {
			tp := topicPartition{t.Topic, p.Partition}
			if seen[tp] { // one answer would stand for both
				return fmt.Errorf("a Produce request names partition %d of %.250q twice", p.Partition, t.Topic)
			}
			seen[tp] = true
		}
	}
	denied, err := s.deniedTopics(names, kmsg.ACLOperationWrite)
	if err != nil {
		return err
	}

	response := m.ResponseKind().(*kmsg.ProduceResponse)
	budget := maxUnpackedBytes
	var written []writtenBatch
	for _, t := range m.Topics {
		answers := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			answer, tp := &answers[i], topicPartition{t.Topic, p.Partition}
			answer.Default()
			answer.Partition, answer.BaseOffset = p.Partition, -1
			switch log := s.b.logOf(tp); {
			case m.Acks < -1 || m.Acks > 1:
				answer.ErrorCode = kerr.InvalidRequiredAcks.Code
			case denied[t.Topic]:
				answer.ErrorCode = kerr.TopicAuthorizationFailed.Code
			case log == nil:
				answer.ErrorCode = kerr.UnknownTopicOrPartition.Code
			default:
				w := writtenBatch{tp, log, answer}
				if s.write(m, w, p.Records, &budget); answer.ErrorCode == 0 {
					written = append(written, w)
				}
			}
		}
		response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{Topic: t.Topic, Partitions: answers})
	}
	if s.restricted {
		s.logDenials(m, response)
	}

	header, wanted := request{correlation: req.correlation}, m.Acks != 0 // without the frame, which may be large
	s.replyLater(func() frame {
		s.b.syncBatches(written)
		if !wanted {
			return nil
		}
		return header.answer(response)
	})
	return nil
}

// A writtenBatch is one partition's part of a Produce request.
type writtenBatch struct {
	topicPartition
	log    *commitlog.Log
	answer *kmsg.ProduceResponseTopicPartition
}

// write checks a batch, appends it and fills in the answer.
func (s *session) write(m *kmsg.ProduceRequest, w writtenBatch, batch commitlog.Batch, budget *int) {
	settings := s.b.settingsOf(w.topic)
	if int64(len(batch)) > settings.maxBatchBytes {
		w.answer.ErrorCode = kerr.MessageTooLarge.Code
		return
	}
	if !batch.Intact() {
		w.answer.ErrorCode = kerr.CorruptMessage.Code
		return
	}
	if err := s.b.checkBatch(batch, budget); err != nil {
		s.warn("records refused", "topic", w.topic, "partition", w.partition, "cause", err)
		w.answer.ErrorCode, w.answer.ErrorMessage = kerr.InvalidRecord.Code, new(err.Error())
		return
	}
	appendBatch := func() error {
		offset, err := w.log.Append(batch, settings.SegmentBytes)
		if err == nil {
			w.answer.BaseOffset, w.answer.LogStartOffset = offset, w.log.Bounds().Start
		}
		return err
	}
	if batch.Transactional() {
		w.answer.ErrorCode = s.b.codeOf(w.topicPartition, s.b.transactions.write(m, batch, w, appendBatch))
	} else {
		w.answer.ErrorCode = s.b.codeOf(w.topicPartition, appendBatch())
	}
}

// checkBatch takes the bytes that it decompresses from budget.
func (b *Broker) checkBatch(batch commitlog.Batch, budget *int) error {
	if !batch.Compressed() {
		_, err := batch.Check()
		return err
	}
	if *budget <= 0 {
		return fmt.Errorf("the request decompresses to more than %d bytes", maxUnpackedBytes)
	}
	b.unpacking <- struct{}{}
	defer func() { <-b.unpacking }()
	unpacked, err := batch.Check()
	*budget -= unpacked
	return err
}

// syncBatches waits until the batches are durable, and else turns their answers into errors.
func (b *Broker) syncBatches(written []writtenBatch) {
	var syncing errgroup.Group
	syncing.SetLimit(diskParallelism)
	for _, w := range written {
		syncing.Go(func() error {
			w.answer.ErrorCode = b.codeOf(w.topicPartition, w.log.Sync(w.answer.BaseOffset))
			return nil
		})
	}
	_ = syncing.Wait() // each has its own answer
}
