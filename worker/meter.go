package worker

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// Stats counts what a connector's tasks have done in this process. A record
// that is read again after an outage counts again.
type Stats struct {
	RecordsIn, BytesIn   uint64 // read from Kafka; bytes are keys and values
	RecordsOut, BytesOut uint64 // taken by the sink, at their size in Kafka
	Filtered             uint64 // dropped by a transform
	DeadLetters          uint64 // acknowledged by the dead-letter topic
	Dropped              uint64 // bad and tolerated with no such topic, or dropped by the sink as the config asks
	Expired              uint64 // offsets that retention or a deletion removed unread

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

// A sink names the kinds of its warnings, and each kind labels a metric.
const maxWarningKinds, maxKindBytes = 32, 64

// meter is updated once per batch, never per good record.
type meter struct {
	mu       sync.Mutex
	stats    Stats
	warnings map[string]connect.Warning
	active   map[string]struct{}
}

func (m *meter) warn(w connect.Warning) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.warnings == nil {
		m.warnings = make(map[string]connect.Warning)
	}
	w.Kind, w.Count = truncate(w.Kind, maxKindBytes), max(w.Count, 0)
	if _, known := m.warnings[w.Kind]; !known && len(m.warnings) >= maxWarningKinds {
		w.Kind = "other"
	}
	if w.Dropped {
		m.stats.Dropped += uint64(w.Count)
	}
	w.Count += m.warnings[w.Kind].Count
	m.warnings[w.Kind] = w
}

func (m *meter) sortedWarnings() []connect.Warning {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.warnings), func(a, b connect.Warning) int { return cmp.Compare(a.Kind, b.Kind) })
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
