package file

import (
	"iter"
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

	route *route // nil in a batch that was read from a journal
	err   error  // why it is not in its file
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
	err         error // why the topic can have no file
	first, last int   // a list through segmenter.next; first is -1 if it has none

	opened  fileID // what the path led to when it was last seen to work
	failing bool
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
func (s *segmenter) split(batch *connect.Batch) {
	s.group(batch.Records)
	s.fill(batch)
}

// fill encodes the records of the routes in s.used that are not cut.
func (s *segmenter) fill(batch *connect.Batch) {
	s.buf, s.segments, s.rejections = s.buf[:0], s.segments[:0], s.rejections[:0]
	if batch.Cuts() != nil {
		s.unlinkCut(batch)
	}
	records := batch.Records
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
		if len(s.buf) > from {
			s.segments = append(s.segments, segment{topic: r.topic, path: r.path, data: s.buf[from:], route: r})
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

func (s *segmenter) unlinkCut(batch *connect.Batch) {
	for _, r := range s.used {
		for link := &r.first; *link >= 0; {
			if batch.IsCut(&batch.Records[*link]) {
				*link = s.next[*link]
			} else {
				link = &s.next[*link]
			}
		}
	}
}

// recordsOf yields the records that go to a route's file.
func (s *segmenter) recordsOf(r *route, batch *connect.Batch) iter.Seq[*connect.Record] {
	return func(yield func(*connect.Record) bool) {
		for i := r.first; i >= 0 && yield(&batch.Records[i]); i = s.next[i] {
		}
	}
}

// origins returns a [cursorChange]'s Routes.
func (s *segmenter) origins(batch *connect.Batch) map[string][]string {
	if !s.template.perTopic {
		return nil
	}
	routes := make(map[string][]string)
	for _, r := range s.used {
		last := r.topic
		for record := range s.recordsOf(r, batch) {
			if from := record.Origin.Topic; from != last {
				routes[r.topic], last = append(routes[r.topic], from), from
			}
		}
	}
	for to, from := range routes {
		routes[to] = slices.Compact(slices.Sorted(slices.Values(from)))
	}
	return routes
}

// keep takes the routes out of the batch for which wanted is false.
func (s *segmenter) keep(wanted func(*route) bool) {
	s.used = slices.DeleteFunc(s.used, func(r *route) bool {
		if wanted(r) {
			return false
		}
		r.first = -1
		return true
	})
}

// group links the records of each file, in order.
func (s *segmenter) group(records []connect.Record) {
	s.keep(func(*route) bool { return false })
	if s.routes == nil || len(s.routes) > maxRoutes {
		s.routes = make(map[string]*route)
	}
	s.next = slices.Grow(s.next[:0], len(records))[:len(records)]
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
