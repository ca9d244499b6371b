package file

import (
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	maxRoutes     = 1 << 14
	maxKeptBuffer = 16 << 20
)

// segment is the lines that one batch adds to one file.
type segment struct {
	topic string // empty unless there is a file per topic
	path  string
	data  []byte
	placement
}

// placement says where a segment's bytes go.
type placement struct {
	inode uint64 // 0 if the file did not exist yet
	start int64  // the position in the file of data[done]
	done  int64  // the bytes that landed elsewhere before a crash
}

// route is a topic's file, and the topic's records in the current batch.
type route struct {
	topic, path string
	err         error
	first, last int // a list through segmenter.next; first is -1 between batches
}

// segmenter encodes batches into segments, which share one reused buffer.
type segmenter struct {
	template template
	encode   encoder

	routes map[string]*route
	used   []*route
	next   []int

	buf        []byte
	segments   []segment
	rejections []connect.Rejection
}

// split fills s.segments and s.rejections, and s.buf with the segments' bytes.
func (s *segmenter) split(records []connect.Record) {
	s.buf, s.segments, s.rejections = s.buf[:0], s.segments[:0], s.rejections[:0]
	s.group(records)
	for _, r := range s.used {
		from := len(s.buf)
		for i := r.first; i >= 0; i = s.next[i] {
			line, err := s.buf, r.err
			if err == nil {
				line, err = s.encode(s.buf, &records[i])
			}
			if err != nil {
				s.rejections = append(s.rejections, connect.Rejection{Index: i, Err: err})
				continue
			}
			s.buf = append(line, '\n')
		}
		if r.first = -1; len(s.buf) > from {
			s.segments = append(s.segments, segment{topic: r.topic, path: r.path, data: s.buf[from:]})
		}
	}
	// The buffer may have moved as it grew.
	rest := s.buf
	for i := range s.segments {
		n := len(s.segments[i].data)
		s.segments[i].data, rest = rest[:n], rest[n:]
	}
	slices.SortFunc(s.rejections, func(a, b connect.Rejection) int { return a.Index - b.Index })
}

// group links the records of each file, in order.
func (s *segmenter) group(records []connect.Record) {
	if s.routes == nil || len(s.routes) > maxRoutes {
		s.routes = make(map[string]*route)
	}
	s.used, s.next = s.used[:0], slices.Grow(s.next[:0], len(records))[:len(records)]
	var r *route
	for i := range records {
		if r == nil || s.template.perTopic && records[i].Topic != r.topic {
			r = s.route(records[i].Topic)
		}
		if r.first < 0 {
			r.first, s.used = i, append(s.used, r)
		} else {
			s.next[r.last] = i
		}
		r.last, s.next[i] = i, -1
	}
}

func (s *segmenter) route(topic string) *route {
	if !s.template.perTopic {
		topic = ""
	}
	r := s.routes[topic]
	if r == nil {
		r = &route{topic: strings.Clone(topic), first: -1}
		r.path, r.err = s.template.path(r.topic)
		s.routes[r.topic] = r
	}
	return r
}

// trim lets go of a buffer that an unusually large batch left behind.
func (s *segmenter) trim() {
	if cap(s.buf) > maxKeptBuffer {
		s.buf, s.segments = nil, nil
	}
}
