package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// retention is how much of a partition is kept; -1 means no limit.
type retention struct{ millis, bytes int64 }

// forTopic applies a topic's configs, which checkTopicConfig has passed.
func (r retention) forTopic(configs map[string]*string) retention {
	if policy := configs["cleanup.policy"]; policy != nil && !strings.Contains(*policy, "delete") {
		return retention{-1, -1}
	}
	override := func(limit *int64, name string) {
		if value := configs[name]; value != nil {
			if n, err := strconv.ParseInt(*value, 10, 64); err == nil {
				*limit = n
			}
		}
	}
	override(&r.millis, "retention.ms")
	override(&r.bytes, "retention.bytes")
	return r
}

// marks are what kfake does not store about a partition: where it starts, and
// when its records arrived. They lie in its folder, and so go when the topic does.
type marks struct {
	dir string

	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Start     int64     `json:"start"`
	Arrivals  []arrival `json:"arrivals,omitempty"` // oldest first
}

// An arrival says that all offsets below End had arrived by Time, in Unix milliseconds.
type arrival struct {
	Time int64 `json:"time"`
	End  int64 `json:"end"`
}

const marksFile = "marks.json"

// arrivalsPerPeriod is how finely arrivals are remembered within the retention time.
const arrivalsPerPeriod = 32

// readMarks returns empty marks for a partition that has none yet.
func readMarks(dir string) (*marks, error) {
	m := &marks{dir: dir}
	if err := readJSON(filepath.Join(dir, marksFile), m); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return m, nil
}

func (m *marks) save() error { return writeJSON(filepath.Join(m.dir, marksFile), m) }

// end returns the highest end offset that the partition is known to have had.
func (m *marks) end() int64 {
	if n := len(m.Arrivals); n > 0 {
		return max(m.Start, m.Arrivals[n-1].End)
	}
	return m.Start
}

// arrived notes the partition's end offset. An arrival that follows closely on
// the one before gives way to the next, which can only keep records longer.
func (m *marks) arrived(now, end int64, keep retention) {
	if n := len(m.Arrivals); n >= 2 && (keep.millis < 0 || now-m.Arrivals[n-2].Time < keep.millis/arrivalsPerPeriod) {
		m.Arrivals = m.Arrivals[:n-1]
	}
	m.Arrivals = append(m.Arrivals, arrival{now, end})
}

// expiredBelow returns the offset below which records are past their retention.
func (m *marks) expiredBelow(now int64, keep retention) (int64, error) {
	var offset int64
	for _, a := range m.Arrivals {
		if keep.millis >= 0 && now-a.Time >= keep.millis {
			offset = a.End
		}
	}
	if keep.bytes < 0 {
		return offset, nil
	}
	held, err := segments(m.dir)
	var size int64
	for _, s := range slices.Backward(held) {
		if size += s.size; size >= keep.bytes {
			return max(offset, s.base), err
		}
	}
	return offset, err
}

// enforceRetention runs until the broker closes. Age counts from a record's
// arrival, so that no timestamp that a client sends can delete or pin records.
func (b *Broker) enforceRetention() {
	// A first, early pass serves a worker that never runs for a whole interval.
	timer := time.NewTimer(min(b.cfg.retentionCheck, 30*time.Second))
	defer timer.Stop()
	for {
		select {
		case <-b.ctx.Done():
			return
		case <-timer.C:
		}
		if err := b.applyRetention(time.Now()); err != nil {
			b.complaints.error("embedded broker cannot apply retention", "error", err)
		}
		timer.Reset(b.cfg.retentionCheck)
	}
}

func (b *Broker) applyRetention(now time.Time) error {
	topics, err := b.engine.listTopics()
	for _, t := range topics {
		for _, p := range t.Partitions {
			if b.ctx.Err() != nil {
				return nil
			}
			if failed := b.expire(topicPartition{*t.Topic, p.Partition}, now.UnixMilli()); failed != nil {
				err = fmt.Errorf("partition %d of %s: %w", p.Partition, *t.Topic, failed) // and go on with the others
			}
		}
	}
	return err
}

func (b *Broker) expire(tp topicPartition, now int64) error {
	b.topics.Lock()
	defer b.topics.Unlock()
	topic, info := b.engine.TopicInfo(tp.topic), b.engine.PartitionInfo(tp.topic, tp.partition)
	if info == nil || info.LogStartOffset == info.HighWatermark {
		return nil
	}
	keep := b.cfg.retention.forTopic(topic.Configs)
	m, err := b.marksOf(tp)
	if err != nil {
		return err
	}
	grown := info.HighWatermark > m.end()
	if grown {
		m.arrived(now, info.HighWatermark, keep)
	}
	start, err := m.expiredBelow(now, keep)
	if err != nil {
		return err
	}
	if start = min(start, info.LastStableOffset); start <= info.LogStartOffset {
		if grown {
			return m.save()
		}
		return nil
	}

	m.Start = start
	m.Arrivals = slices.DeleteFunc(m.Arrivals, func(a arrival) bool { return a.End <= start })
	saveErr := m.save()
	if saveErr != nil {
		// The disk may be full, so free some, but keep the last batch, and with it the end offset.
		start = min(start, info.HighWatermark-1)
	}
	b.cfg.log.Debug("embedded broker deletes records past their retention", "topic", tp.topic, "partition", tp.partition, "below", start)
	return errors.Join(saveErr, b.engine.DeleteRecords(tp.topic, tp.partition, start))
}

// marksOf needs the topics lock, and a partition that has held records.
func (b *Broker) marksOf(tp topicPartition) (*marks, error) {
	m, err := readMarks(b.dir.partitionDir(tp))
	if err == nil {
		m.Topic, m.Partition = tp.topic, tp.partition
	}
	return m, err
}

// deleteRecords makes a client's deletion outlast a crash. The marks are written
// before it too, because it may remove the only record of the end offset.
func (s *session) deleteRecords(req *kmsg.DeleteRecordsRequest) (kmsg.Response, error) {
	s.b.topics.Lock()
	defer s.b.topics.Unlock()
	if err := s.b.updateMarks(req.Topics); err != nil {
		return nil, err
	}
	response, err := s.call(req)
	if err != nil {
		return nil, err
	}
	return response, s.b.updateMarks(req.Topics)
}

func (b *Broker) updateMarks(topics []kmsg.DeleteRecordsRequestTopic) error {
	done := map[topicPartition]bool{}
	for _, t := range topics {
		for _, p := range t.Partitions {
			tp := topicPartition{t.Topic, p.Partition}
			if done[tp] {
				continue
			}
			done[tp] = true
			info := b.engine.PartitionInfo(tp.topic, tp.partition)
			if info == nil || info.HighWatermark == 0 {
				continue
			}
			m, err := b.marksOf(tp)
			if err != nil {
				return err
			}
			if m.Start == info.LogStartOffset && m.end() == info.HighWatermark {
				continue
			}
			if m.Start = info.LogStartOffset; m.end() < info.HighWatermark {
				m.arrived(time.Now().UnixMilli(), info.HighWatermark, b.cfg.retention.forTopic(b.engine.TopicInfo(tp.topic).Configs))
			}
			if err := m.save(); err != nil {
				return err
			}
		}
	}
	return nil
}
