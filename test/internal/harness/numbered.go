package harness

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Numbered is a record that an [Audit] can account for. Its key is its number.
type Numbered struct {
	N    int64  `json:"n"`
	Lane string `json:"lane"` // "topic/partition", within which numbers rise; without it, order is not checked
}

// JSON returns the record's usual value, such as {"n":7,"lane":"orders/1"}.
func (n Numbered) JSON() []byte { return fmt.Appendf(nil, `{"n":%d,"lane":%q}`, n.N, n.Lane) }

// lane is one partition.
type lane struct {
	topic     string
	partition int32
}

func (k *Kafka) lanes(topics ...string) []lane {
	k.t.Helper()
	var counts map[string]int
	Retry(k.t, "the topics' partitions", func() (err error) {
		counts, err = k.partitionCounts(topics...)
		return err
	})
	var lanes []lane
	for _, topic := range topics {
		if counts[topic] == 0 {
			k.t.Fatalf("topic %s does not exist", topic)
		}
		for partition := range counts[topic] {
			lanes = append(lanes, lane{topic, int32(partition)})
		}
	}
	return lanes
}

func (k *Kafka) numbered(lanes []lane, n int64) *kgo.Record {
	l := lanes[n%int64(len(lanes))]
	value := k.Encode(Numbered{n, fmt.Sprintf("%s/%d", l.topic, l.partition)})
	return &kgo.Record{Topic: l.topic, Partition: l.partition, Key: strconv.AppendInt(nil, n, 10), Value: value}
}

// ProduceNumbered writes the numbers from start up to end, spread over the topic's partitions in turn.
func (k *Kafka) ProduceNumbered(topic string, start, end int64) {
	k.t.Helper()
	lanes := k.lanes(topic)
	var records []*kgo.Record
	for n := start; n < end; n++ {
		records = append(records, k.numbered(lanes, n))
	}
	k.Produce(records...)
}

// Stream writes numbered records in the background, counting from 0. It rides out restarts of brokers.
type Stream struct {
	kafka  *Kafka
	load   Load
	start  time.Time
	client *kgo.Client
	acked  atomic.Int64
	stop   context.CancelFunc
	done   chan struct{}

	mu    sync.Mutex // held while a round of records is on its way
	lanes []lane
	err   error
}

// Load shapes a [Stream].
type Load struct {
	PerSecond int                                            // numbers
	CatchesUp bool                                           // it makes up for lost time, so that PerSecond is the average
	Records   func(n int64, usual *kgo.Record) []*kgo.Record // if set, what to write for each number in turn
}

// StartStream starts writing at most perSecond records a second, spread over the topics' partitions.
func (k *Kafka) StartStream(perSecond int, topics ...string) *Stream {
	k.t.Helper()
	return k.StartLoad(Load{PerSecond: perSecond}, topics...)
}

// StartLoad is StartStream with more choices.
func (k *Kafka) StartLoad(load Load, topics ...string) *Stream {
	k.t.Helper()
	if load.Records == nil {
		load.Records = func(_ int64, usual *kgo.Record) []*kgo.Record { return []*kgo.Record{usual} }
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Stream{kafka: k, load: load, start: time.Now(), client: k.dial(kgo.ProducerLinger(0)), lanes: k.lanes(topics...), stop: stop, done: make(chan struct{})}
	k.t.Cleanup(func() {
		stop()
		s.client.Close()
	})
	go s.run(ctx)
	return s
}

func (s *Stream) run(ctx context.Context) {
	defer close(s.done)
	perSecond := int64(s.load.PerSecond)
	rounds := min(perSecond, 50)
	if s.load.CatchesUp {
		rounds = 10 // a broker's work goes by requests more than by records
	}
	ticker := time.NewTicker(time.Second / time.Duration(rounds))
	defer ticker.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		s.mu.Lock()
		n := s.acked.Load()
		end := n + perSecond/rounds
		if s.load.CatchesUp {
			end = min(time.Since(s.start).Milliseconds()*perSecond/1000, n+perSecond)
		}
		var records []*kgo.Record
		for ; len(s.lanes) > 0 && n < end; n++ {
			records = append(records, s.load.Records(n, s.kafka.numbered(s.lanes, n))...)
		}
		// A round is never cancelled, so that no record's fate is unknown.
		s.err = cmp.Or(s.err, s.client.ProduceSync(context.Background(), records...).FirstErr())
		s.acked.Store(n)
		s.mu.Unlock()
	}
}

// SetTopics changes where the stream writes, and takes up new partitions. Once it returns, a topic that was left
// out gets no more records.
func (s *Stream) SetTopics(topics ...string) {
	s.kafka.t.Helper()
	lanes, client := s.kafka.lanes(topics...), s.kafka.dial(kgo.ProducerLinger(0))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client.Close()
	s.lanes, s.client = lanes, client
}

// Pause holds the stream until the next SetTopics. Once it returns, no record is on its way.
func (s *Stream) Pause() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lanes = nil
}

// Count returns how many records have been acknowledged so far.
func (s *Stream) Count() int64 { return s.acked.Load() }

// Rate returns Count for each second from the stream's start until now.
func (s *Stream) Rate() float64 { return float64(s.Count()) / time.Since(s.start).Seconds() }

// Stop ends the stream and returns its count: Kafka holds each number from 0 up to that, once.
func (s *Stream) Stop() int64 {
	t := s.kafka.t
	t.Helper()
	s.stop()
	select {
	case <-s.done:
	case <-time.After(Patience):
		t.Fatalf("waited %v for Kafka to acknowledge the stream's last records", Patience)
	}
	Check(t, s.err)
	return s.Count()
}
