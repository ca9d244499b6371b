package worker

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// Stats counts what a connector's tasks have done in this process. A record
// that is read again after an outage counts again.
type Stats struct {
	RecordsIn, BytesIn   uint64 // read from Kafka; bytes are keys and values
	RecordsOut, BytesOut uint64 // taken by the sink, at their size in Kafka
	Filtered             uint64 // dropped by a transform
	DeadLetters          uint64 // acknowledged by the dead-letter topic
	Dropped              uint64 // bad, and tolerated with no such topic
	Expired              uint64 // offsets that retention removed unread

	RecordErrors, DestinationErrors, ConfigErrors, KafkaErrors uint64

	WriteLatency, CommitLatency Latency
}

// Latency is a histogram of durations.
type Latency struct {
	Sum    time.Duration
	counts [latencyBuckets]uint64
}

// The buckets double from half a millisecond to half a minute; the last is open.
const (
	latencyBuckets = 18
	firstLatency   = 500 * time.Microsecond
)

func (l *Latency) observe(d time.Duration) {
	bucket := 0
	for bucket < latencyBuckets-1 && d > firstLatency<<bucket {
		bucket++
	}
	l.counts[bucket]++
	l.Sum += d
}

// Buckets returns how many observations there are, and how many are within each
// bound, given in seconds.
func (l *Latency) Buckets() (count uint64, within map[float64]uint64) {
	within = make(map[float64]uint64, latencyBuckets)
	for bucket, n := range l.counts {
		if count += n; bucket < latencyBuckets-1 {
			within[(firstLatency << bucket).Seconds()] = count
		}
	}
	return count, within
}

// maxActiveTopics bounds the names kept for a connector whose topics come and go.
const maxActiveTopics = 100_000

// meter is updated once per batch, never per record.
type meter struct {
	mu     sync.Mutex
	stats  Stats
	active map[string]struct{}
}

func (m *meter) update(change func(*Stats)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.stats)
}

func (m *meter) noteActive(topic string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.active == nil {
		m.active = make(map[string]struct{})
	}
	if len(m.active) < maxActiveTopics {
		m.active[topic] = struct{}{}
	}
}

// Stats returns the counts since the connector started.
func (c *Connector) Stats() (stats Stats) {
	c.meter.update(func(current *Stats) { stats = *current })
	return stats
}

// TakeActiveTopics returns the topics that records were read from since the last call, sorted.
func (c *Connector) TakeActiveTopics() []string {
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	topics := slices.Sorted(maps.Keys(c.meter.active))
	c.meter.active = nil
	return topics
}
