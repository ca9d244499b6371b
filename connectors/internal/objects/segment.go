package objects

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/connectors/internal/layout"
	"github.com/sinkworker/sinkworker/connectors/internal/spool"
)

// maxOutputs is values, keys and headers.
const maxOutputs = 3

// maxIdleStreams bounds the routed topics whose schemas a partition remembers.
const maxIdleStreams = 64

var errNullValue = errors.New("its value is null: set behavior.on.null.values to ignore or write such records")

// partition is what a writer knows of one Kafka partition.
type partition struct {
	id      connect.Partition
	streams map[streamKey]*stream
	recent  *stream
	open    *segment // nil if no record waits

	written    int64     // the offset after the last batch
	sealedTo   int64     // the offset after the last closed segment
	newestTime int64     // of its records, by the Clock
	skipAfter  time.Time // when an empty segment may next be closed

	lineage int32    // of the last batch
	nulls   int      // tombstones skipped in this batch
	replay  *setback // while it reads again what was dropped

	reportedTo int64 // the offset that Flush last returned
	lingers    bool  // it is held, and kept only for Flush to report storedTo

	// The writer's mutex guards these.
	queue      []*segment
	committing bool
	storedTo   int64    // the offset after the last committed segment that had objects
	setback    *setback // once a commit has failed

	cursor *cursor // for exactly-once; only the one who is committing uses it
}

// stream is a partition's records for one routed topic.
type stream struct {
	streamKey
	schemas [maxOutputs]format.Stream

	// These are about the open segment, and mean nothing while objects is empty.
	objects     map[string]*object // by path
	recent      *object
	shapes      [maxOutputs]format.Shape
	firstOffset int64
}

type streamKey struct {
	topic string
	nulls bool
}

// segment is the objects that hold a run of a partition's offsets.
type segment struct {
	partition *partition
	objects   []*object
	records   int
	usage     usage
	baseTime  int64
	deadline  time.Time // zero if there is none
	next      int64     // set when it is closed
	lineage   int32
}

// object is the rows of one path in one segment.
type object struct {
	objectKey
	stream *stream // nil once it is closed
	stem   string
	routed bool // to another topic than it came from
	shapes [maxOutputs]format.Shape
	rows   []*spool.Buffer // for each output
	size   int64
	stored bool // at least once

	firstOffset, lastOffset int64
	records                 int
}

// usage is an amount of the Pool.
type usage struct {
	buffers int
	bytes   int64
}

func (u usage) plus(v usage) usage  { return usage{u.buffers + v.buffers, u.bytes + v.bytes} }
func (u usage) minus(v usage) usage { return usage{u.buffers - v.buffers, u.bytes - v.bytes} }
func (u usage) over(n int64) usage  { return usage{u.buffers / int(n), u.bytes / n} }
func (u usage) exceeds(v usage) bool {
	return u.buffers > v.buffers || u.bytes > v.bytes
}

// placed is a record that is encoded and has a path.
type placed struct {
	rows   [maxOutputs][]byte
	shapes [maxOutputs]format.Shape
	path   []byte
	time   int64
}

// locate fills w.placed, and returns the record's stream and its object, if that
// is open. The stream is nil for a tombstone that is skipped. An error is the record's.
func (w *writer) locate(p *partition, r *connect.Record, now time.Time) (*stream, *object, error) {
	c := w.config
	null := r.Value.Value.IsNull()
	if null && c.Nulls == SkipNulls {
		return nil, nil, nil
	}
	if null && (c.Nulls == RejectNulls || c.Nulls == UndecidedNulls) {
		return nil, nil, errNullValue
	}
	s, err := p.stream(streamKey{r.Topic, null && c.Nulls == SeparateNulls})
	if err != nil {
		return nil, nil, err
	}
	if err := w.place(p, s, r, now); err != nil {
		return nil, nil, err
	}
	o := s.object(w.placed.path)
	if o == nil {
		err = w.checkName(string(w.placed.path), r)
	}
	return s, o, err
}

// foresee returns the rejections among the batch's records from index from on,
// and changes no partition.
func (w *writer) foresee(batch *connect.Batch, from int, now time.Time) (rejections []connect.Rejection) {
	copies := make(map[connect.Partition]*partition)
	for i := from; i < len(batch.Records); i++ {
		r := &batch.Records[i]
		p := copies[r.Origin]
		if p == nil {
			p = w.partitions[r.Origin].schemasOnly()
			copies[r.Origin] = p
		}
		if _, _, err := w.locate(p, r, now); err != nil && !batch.IsCut(r) {
			rejections = append(rejections, connect.Rejection{Index: i, Err: err})
		}
	}
	return rejections
}

// schemasOnly returns a partition that would encode records as p does, which may be nil.
func (p *partition) schemasOnly() *partition {
	twin := &partition{streams: make(map[streamKey]*stream)}
	if p != nil {
		for key, s := range p.streams {
			twin.streams[key] = &stream{streamKey: key, schemas: s.schemas}
		}
	}
	return twin
}

// add puts a record in its object. An error is the record's.
func (w *writer) add(p *partition, r *connect.Record, now time.Time) error {
	s, o, err := w.locate(p, r, now)
	if err != nil {
		return err
	}
	if s == nil {
		p.nulls++
		return nil
	}
	c, record := w.config, &w.placed
	if p.replay != nil && p.replay.isStored(objectKey{s.streamKey, string(record.path)}, r.Offset) {
		return nil
	}
	if seg := p.open; seg != nil {
		reshaped := len(s.objects) > 0 && s.shapes != record.shapes
		newPath := o == nil && len(s.objects) > 0
		if reshaped || seg.isDue(now) || c.Rotation.endsBefore(seg, record.time, newPath) {
			w.seal(p, r.Offset)
			o = nil
		}
	}
	p.newestTime = max(p.newestTime, record.time)
	if o == nil {
		o = w.openObject(p, s, r, now)
	}
	w.appendRows(p.open, o, r.Offset)
	if c.Rotation.isFull(p.open, o) {
		w.seal(p, r.Offset+1)
	}
	return nil
}

// place fills w.placed.
func (w *writer) place(p *partition, s *stream, r *connect.Record, now time.Time) (err error) {
	c, record := w.config, &w.placed
	switch {
	case c.Clock == nil:
	case !s.nulls:
		if record.time, err = c.Clock(r, now.UnixMilli()); err != nil {
			return err
		}
	case p.open != nil:
		record.time = p.open.baseTime
	default:
		record.time = max(p.newestTime, 0)
	}
	if record.path, err = c.Layout.AppendPath(record.path[:0], r, record.time); err != nil {
		return err
	}
	for i, encoder := range w.encoders {
		if record.rows[i], record.shapes[i], err = encoder.Append(record.rows[i][:0], &s.schemas[i], r); err != nil {
			return err
		}
	}
	return nil
}

// checkName tries the longest name that the record's object could get.
func (w *writer) checkName(path string, r *connect.Record) error {
	c := w.config
	stem := c.Layout.Stem(path, r.Origin, r.Offset)
	if c.ExactlyOnce && strings.HasPrefix(stem, c.CursorPrefix+"/") {
		return fmt.Errorf("the name %s is among the cursors", connect.Quote("%.200q", stem))
	}
	for _, output := range c.Outputs {
		name := distinctName(stem, strings.Repeat("0", digestLength), output.Extension)
		if c.NamesAreFiles {
			name += "/" // a file's name has a folder's limit
		}
		if err := layout.Check(name); err != nil {
			return fmt.Errorf("its object can't be named %s: %w", connect.Quote("%.200q", stem), err)
		}
	}
	return nil
}

func (w *writer) openObject(p *partition, s *stream, r *connect.Record, now time.Time) *object {
	c, record := w.config, &w.placed
	if p.open == nil {
		p.open = &segment{partition: p, baseTime: record.time, deadline: c.Rotation.deadline(now)}
		if c.Rotation.FromNewest {
			p.open.baseTime = p.newestTime
		}
	}
	if len(s.objects) == 0 {
		s.objects, s.shapes, s.firstOffset = make(map[string]*object), record.shapes, r.Offset
	}
	o := &object{
		objectKey: objectKey{s.streamKey, string(record.path)}, stream: s, routed: s.topic != p.id.Topic,
		shapes: record.shapes, firstOffset: r.Offset,
	}
	nameOffset := r.Offset
	if c.SharedOffset {
		nameOffset = s.firstOffset
	}
	o.stem = c.Layout.Stem(o.path, p.id, nameOffset)
	for range c.Outputs {
		o.rows = append(o.rows, c.Pool.NewBuffer())
	}
	s.objects[o.path], s.recent = o, o
	p.open.objects = append(p.open.objects, o)
	p.open.usage.buffers += len(o.rows)
	w.open.buffers += len(o.rows)
	return o
}

func (w *writer) appendRows(seg *segment, o *object, offset int64) {
	var grown int64
	for i, rows := range o.rows {
		before := rows.Size()
		if o.records > 0 {
			rows.Append(w.separators[i])
		}
		rows.Append(w.placed.rows[i])
		grown += rows.Size() - before
	}
	o.lastOffset = offset
	o.records++
	seg.records++
	o.size += grown
	seg.usage.bytes += grown
	w.open.bytes += grown
}

// seal closes the partition's segment, which may be empty, at the offset next.
// It is stored only once dispatched.
func (w *writer) seal(p *partition, next int64) {
	seg := p.open
	if seg == nil {
		seg = &segment{partition: p}
	}
	for _, o := range seg.objects {
		o.stream.objects, o.stream.recent = nil, nil
		o.stream = nil
	}
	seg.next, seg.lineage = next, p.lineage
	p.sealedTo, p.open = next, nil
	w.open = w.open.minus(seg.usage)
	w.sealed = append(w.sealed, seg)
}

func (p *partition) stream(key streamKey) (*stream, error) {
	if p.recent != nil && p.recent.streamKey == key {
		return p.recent, nil
	}
	s := p.streams[key]
	if s == nil {
		if err := layout.Check(key.topic + "/"); err != nil {
			return nil, fmt.Errorf("its topic %s can't name a directory: %w", connect.Quote("%.200q", key.topic), err)
		}
		if strings.Contains("/"+key.topic+"/", "//") {
			return nil, fmt.Errorf("its topic %s would name a directory with no name", connect.Quote("%.200q", key.topic))
		}
		p.forgetIdleStreams()
		key.topic = strings.Clone(key.topic)
		s = &stream{streamKey: key}
		p.streams[key] = s
	}
	p.recent = s
	return s, nil
}

func (p *partition) forgetIdleStreams() {
	busy := 0
	if p.open != nil {
		busy = len(p.open.objects)
	}
	if len(p.streams) < busy+maxIdleStreams {
		return
	}
	for key, s := range p.streams {
		if len(s.objects) == 0 {
			delete(p.streams, key)
		}
	}
}

func (s *stream) object(path []byte) *object {
	if s.recent == nil || s.recent.path != string(path) {
		s.recent = s.objects[string(path)]
	}
	return s.recent
}

func (seg *segment) isDue(now time.Time) bool {
	return !seg.deadline.IsZero() && !now.Before(seg.deadline)
}

func (seg *segment) release() {
	for _, o := range seg.objects {
		o.release()
	}
}

func (o *object) release() {
	for _, rows := range o.rows {
		rows.Release()
	}
}
