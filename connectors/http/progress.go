package http

import (
	"sync"

	"github.com/sinkworker/sinkworker/connect"
)

// progress remembers what the endpoint has taken since the last flush, and outlives a failed writer. The worker reads
// those records again after an outage. Were they sent again, an endpoint whose rate limit is less than one write would
// never let the connector advance.
type progress struct {
	mu      sync.Mutex
	spans   map[connect.Partition]span
	refused map[connect.Partition]refusal // so that the search for a bad record resumes too
}

// refusal is the last batch that the endpoint blamed, among those that began in one partition.
type refusal struct {
	offset int64
	count  int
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

// refuse notes that a batch of count records, from first on, had to be halved.
func (p *progress) refuse(first *connect.Record, count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refused == nil {
		p.refused = make(map[connect.Partition]refusal)
	}
	p.refused[first.Origin] = refusal{first.Offset, count}
}

// isRefused reports whether such a batch, or a part of it, had to be halved before.
func (p *progress) isRefused(first *connect.Record, count int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, ok := p.refused[first.Origin]
	return ok && r.offset == first.Offset && r.count <= count
}

// forget drops what the worker will not read again.
func (p *progress) forget(durable connect.Offsets) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for partition, next := range durable {
		if p.spans[partition].last < next {
			delete(p.spans, partition)
		}
		if p.refused[partition].offset < next {
			delete(p.refused, partition)
		}
	}
}
