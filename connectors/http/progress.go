package http

import (
	"sync"

	"github.com/sinkworker/sinkworker/connect"
)

// progress remembers what the endpoint has taken since the last flush, and outlives a failed writer. The worker reads
// those records again after an outage. Were they sent again, an endpoint whose rate limit is less than one write would
// never let the connector advance.
type progress struct {
	mu    sync.Mutex
	spans map[connect.Partition]span
}

// span is the offsets from first to last.
type span struct{ first, last int64 }

func (s span) holds(offset int64) bool { return s.first <= offset && offset <= s.last }

func (p *progress) of(partition connect.Partition) span {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s, ok := p.spans[partition]; ok {
		return s
	}
	return span{last: -1}
}

// advance notes that the items, and all that their partitions had before them, are dealt with.
func (p *progress) advance(records []connect.Record, items []item) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spans == nil {
		p.spans = make(map[connect.Partition]span)
	}
	for i := 0; i < len(items); {
		first := &records[items[i].index]
		for i < len(items) && records[items[i].index].Origin == first.Origin {
			i++
		}
		s, ok := p.spans[first.Origin]
		if !ok || first.Offset < s.first {
			s.first = first.Offset
		}
		s.last = records[items[i-1].index].Offset
		p.spans[first.Origin] = s
	}
}

// forget drops what the worker will not read again.
func (p *progress) forget(durable connect.Offsets) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for partition, next := range durable {
		if p.spans[partition].last < next {
			delete(p.spans, partition)
		}
	}
}
