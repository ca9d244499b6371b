package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

// The engine answers the requests of this file first, as for empty partitions.
// That checks ACLs and epochs. The logs then fill in each answer that is no error.

// refill lets a partition's log answer where the engine has found no fault.
func (b *Broker) refill(tp topicPartition, code *int16, answer func(*commitlog.Log) error) {
	if *code != 0 {
		return
	}
	if log := b.logOf(tp); log == nil {
		*code = kerr.UnknownTopicOrPartition.Code
	} else {
		*code = b.codeOf(tp, answer(log))
	}
}

// The timestamps by which ListOffsets asks for something other than a time.
const (
	latestOffset        = -1
	earliestOffset      = -2
	maxTimestampOffset  = -3
	earliestLocalOffset = -4
)

func (s *session) listOffsets(req *kmsg.ListOffsetsRequest) (kmsg.Response, error) {
	answer, err := s.call(req)
	if err != nil {
		return nil, err
	}
	asked := map[topicPartition]int64{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			asked[topicPartition{t.Topic, p.Partition}] = p.Timestamp
		}
	}
	for _, t := range answer.(*kmsg.ListOffsetsResponse).Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			tp := topicPartition{t.Topic, p.Partition}
			s.b.refill(tp, &p.ErrorCode, func(log *commitlog.Log) error {
				found, err := findOffset(log, asked[tp], req.IsolationLevel == readCommitted)
				p.Offset, p.Timestamp, p.OldStyleOffsets, p.LeaderEpoch = found.Offset, found.Timestamp, nil, -1
				if found.Offset >= 0 {
					p.OldStyleOffsets, p.LeaderEpoch = []int64{found.Offset}, leaderEpoch
				}
				return err
			})
		}
	}
	return answer, nil
}

func findOffset(log *commitlog.Log, timestamp int64, committed bool) (commitlog.Stamp, error) {
	found, bounds := commitlog.Stamp{Offset: -1, Timestamp: -1}, log.Bounds()
	switch {
	case timestamp >= 0:
		return log.FirstSince(timestamp, bounds.Limit(committed))
	case timestamp == maxTimestampOffset:
		return log.Latest(bounds.Limit(committed))
	case timestamp == latestOffset:
		found.Offset = bounds.Limit(committed)
	case timestamp == earliestOffset, timestamp == earliestLocalOffset:
		found.Offset = bounds.Start
	}
	return found, nil
}

// offsetForLeaderEpoch says that the one epoch ends where the log does, however empty it is.
func (s *session) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest) (kmsg.Response, error) {
	answer, err := s.call(req)
	if err != nil {
		return nil, err
	}
	for _, t := range answer.(*kmsg.OffsetForLeaderEpochResponse).Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			s.b.refill(topicPartition{t.Topic, p.Partition}, &p.ErrorCode, func(log *commitlog.Log) error {
				if p.LeaderEpoch == leaderEpoch { // else it is one that this broker never had
					p.EndOffset = log.Bounds().End
				}
				return nil
			})
		}
	}
	return answer, nil
}

func (s *session) deleteRecords(req *kmsg.DeleteRecordsRequest) (kmsg.Response, error) {
	asked := map[topicPartition]int64{}
	for _, t := range req.Topics {
		for i, p := range t.Partitions {
			tp := topicPartition{t.Topic, p.Partition}
			asked[tp], t.Partitions[i].Offset = p.Offset, latestOffset
		}
	}
	answer, err := s.call(req)
	if err != nil {
		return nil, err
	}
	for _, t := range answer.(*kmsg.DeleteRecordsResponse).Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			tp := topicPartition{t.Topic, p.Partition}
			s.b.refill(tp, &p.ErrorCode, func(log *commitlog.Log) (err error) {
				p.LowWatermark, err = log.DeleteBelow(asked[tp])
				return err
			})
		}
	}
	return answer, nil
}

func (s *session) describeProducers(req *kmsg.DescribeProducersRequest) (kmsg.Response, error) {
	answer, err := s.call(req)
	if err != nil {
		return nil, err
	}
	for _, t := range answer.(*kmsg.DescribeProducersResponse).Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			s.b.refill(topicPartition{t.Topic, p.Partition}, &p.ErrorCode, func(log *commitlog.Log) error {
				p.ActiveProducers = nil
				for _, producer := range log.Producers() {
					p.ActiveProducers = append(p.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
						ProducerID: producer.ID, ProducerEpoch: int32(producer.Epoch), LastSequence: producer.LastSequence,
						LastTimestamp: -1, CurrentTxnStartOffset: producer.TransactionStart,
					})
				}
				return nil
			})
		}
	}
	return answer, nil
}

func (s *session) describeLogDirs(req *kmsg.DescribeLogDirsRequest) (kmsg.Response, error) {
	answer, err := s.call(req)
	if err != nil {
		return nil, err
	}
	for _, dir := range answer.(*kmsg.DescribeLogDirsResponse).Dirs {
		for _, t := range dir.Topics {
			for i, p := range t.Partitions {
				if log := s.b.logOf(topicPartition{t.Topic, p.Partition}); log != nil {
					t.Partitions[i].Size = log.Size()
				}
			}
		}
	}
	return answer, nil
}
