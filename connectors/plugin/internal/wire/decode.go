package wire

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	maxDepth  = 10_000 // of values and of schemas; converters stop at a tenth of it
	maxTopics = 1 << 14

	// The fewest bytes that each thing is encoded in.
	minRecordSize = 9
	minHeaderSize = 3
	minPairSize   = 2
)

// Decoder decodes the batches of one stream, in order. The zero value is ready
// to use. After an error it must not be used again.
type Decoder struct {
	schemas []*connect.Schema
	topics  map[string]string

	// These are overwritten by each batch, since clearing them takes long.
	values  []connect.Value
	records []connect.Record
	headers []connect.Header

	in       []byte
	position int
	budget   int // of things that may yet be claimed, which bounds memory by the input
	err      error
}

// Decode returns a batch's records. They borrow from in and from the decoder,
// until the next call.
func (d *Decoder) Decode(in []byte) ([]connect.Record, error) {
	d.in, d.position, d.budget = in, 0, len(in)
	d.values = d.values[:0]
	if d.flag() {
		d.schemas = nil
	}
	n := d.count(minRecordSize)
	d.records, d.headers = slices.Grow(d.records[:0], n)[:n], d.headers[:0]

	previous := new(connect.Record)
	for i := 0; i < n && d.err == nil; i++ {
		if !d.flatRecord(&d.records[i], previous) {
			d.record(&d.records[i], previous)
		}
		previous = &d.records[i]
	}
	if d.position < len(in) {
		d.fail("bytes follow the last record")
	}
	if d.err != nil {
		return nil, d.err
	}
	return d.records, nil
}

// flatRecord is a quick way for the commonest record: of the same partition as the last, not routed, with no
// header, and with text or null for a key and a value. For any other it reads nothing, and reports false.
func (d *Decoder) flatRecord(r, previous *connect.Record) bool {
	in := d.in[d.position:]
	if len(in) < minRecordSize || in[0] != samePartition || in[1]|in[2] >= oneByteLimit || in[3] != 0 {
		return false
	}
	rest := d.flatData(&r.Value, d.flatData(&r.Key, in[4:]))
	if len(rest) == 0 || rest[0] != 0 {
		return false
	}
	r.Origin, r.Topic, r.Headers = previous.Origin, previous.Origin.Topic, nil
	r.Offset, r.Timestamp = previous.Offset+unzigzag(uint64(in[1])), previous.Timestamp+unzigzag(uint64(in[2]))
	d.position += len(in) - len(rest) + 1
	return true
}

// flatData returns what follows the data, or nil if that is not flat.
func (d *Decoder) flatData(data *connect.Data, in []byte) []byte {
	if len(in) < 3 || in[0] == newSchema || in[0] >= oneByteLimit || int(in[0])-firstSchema >= len(d.schemas) {
		return nil
	}
	if data.Schema = nil; in[0] != noSchema {
		data.Schema = d.schemas[in[0]-firstSchema]
	}
	t := connect.Type(in[1])
	if t == connect.Null {
		data.Value = connect.Value{}
		return in[2:]
	}
	length, size := binary.Uvarint(in[2:])
	if size <= 0 || length > uint64(len(in)-2-size) {
		return nil
	}
	end := 2 + size + int(length)
	switch text := in[2+size : end]; {
	case t == connect.String:
		data.Value = connect.BorrowedString(text)
	case t == connect.Bytes:
		data.Value = connect.BytesValue(text)
	case t == jsonText && data.Schema == nil:
		*data = connect.WrittenJSON(text)
	default:
		return nil
	}
	return in[end:]
}

func (d *Decoder) record(r, previous *connect.Record) {
	if r.Origin = previous.Origin; d.flag() {
		r.Origin.Topic = d.ownTopic(d.text())
		copy(r.Origin.TopicID[:], d.take(uint64(len(r.Origin.TopicID))))
		r.Origin.Index = int32(d.int())
	}
	r.Offset = previous.Offset + d.int()
	r.Timestamp = previous.Timestamp + d.int()
	if r.Topic = r.Origin.Topic; d.flag() {
		r.Topic = d.text()
	}
	r.Key, r.Value, r.Headers = d.data(), d.data(), nil
	if n := d.count(minHeaderSize); n > 0 {
		from := len(d.headers)
		for range n {
			d.headers = append(d.headers, connect.Header{Key: d.text(), Data: d.data()})
		}
		r.Headers = slices.Clip(d.headers[from:])
	}
}

// ownTopic returns a name that borrows no memory, as a Partition's must.
func (d *Decoder) ownTopic(name string) string {
	owned, ok := d.topics[name]
	if !ok {
		if d.topics == nil || len(d.topics) >= maxTopics {
			d.topics = make(map[string]string)
		}
		owned = strings.Clone(name)
		d.topics[owned] = owned
	}
	return owned
}

func (d *Decoder) data() connect.Data {
	schema := d.schema(0)
	if schema == nil && d.position < len(d.in) && d.in[d.position] == byte(jsonText) {
		d.position++
		return connect.WrittenJSON(d.take(d.uint()))
	}
	return connect.Data{Schema: schema, Value: d.value(0)}
}

func (d *Decoder) schema(depth int) *connect.Schema {
	switch number := d.uint(); {
	case number == noSchema:
	case number == newSchema && depth < maxDepth:
		return d.defineSchema(depth + 1)
	case number == newSchema:
		d.fail("schemas are nested too deeply")
	case number-firstSchema < uint64(len(d.schemas)):
		return d.schemas[number-firstSchema]
	default:
		d.fail("the schema was never sent")
	}
	return nil
}

func (d *Decoder) defineSchema(depth int) *connect.Schema {
	s := connect.Schema{
		Type: connect.Type(d.byte()), Optional: d.flag(), Default: d.value(depth),
		Name: d.text(), Version: int(d.int()), Doc: d.text(), Parameters: make(map[string]string),
	}
	if s.Type == connect.Null || s.Type > connect.Struct {
		d.fail("the schema's type is unknown")
	}
	for range d.count(minPairSize) {
		name := d.text()
		s.Parameters[name] = d.text()
	}
	for range d.count(minPairSize) {
		s.Fields = append(s.Fields, connect.Field{Name: d.text(), Schema: d.schema(depth)})
	}
	s.Key, s.Item = d.schema(depth), d.schema(depth)
	if d.err != nil {
		return nil
	}
	interned := connect.Intern(s)
	d.schemas = append(d.schemas, interned)
	return interned
}

func (d *Decoder) value(depth int) connect.Value {
	switch t := connect.Type(d.byte()); t {
	case connect.Null:
	case connect.Bool:
		return connect.BoolValue(d.flag())
	case connect.Int8, connect.Int16, connect.Int32, connect.Int64, connect.Instant:
		return connect.IntValue(t, d.int())
	case connect.Float32:
		return connect.Float32Value(float32(d.float()))
	case connect.Float64:
		return connect.Float64Value(d.float())
	case connect.String:
		return connect.BorrowedString(d.take(d.uint()))
	case connect.Bytes:
		return connect.BytesValue(d.take(d.uint()))
	case connect.Array:
		return connect.ArrayValue(d.items(depth + 1))
	case connect.Struct:
		return connect.StructValue(d.items(depth + 1))
	case connect.Map:
		if pairs := d.items(depth + 1); len(pairs)%2 == 0 {
			return connect.MapValue(pairs)
		}
		d.fail("a map has a key with no value")
	case withDigits:
		digits := d.text()
		if f, err := strconv.ParseFloat(digits, 64); err == nil && json.Valid([]byte(digits)) {
			return connect.Float64Value(f).WithDigits(digits)
		}
		d.fail("a number's digits are invalid")
	case withNanos:
		nanos := int(d.uint())
		if t = connect.Type(d.byte()); t.IsInteger() || t == connect.Instant {
			return connect.IntValue(t, d.int()).WithNanos(nanos)
		}
		d.fail("a value with nanoseconds is no time")
	default:
		d.fail("the value's type is unknown")
	}
	return connect.Value{}
}

func (d *Decoder) items(depth int) []connect.Value {
	if depth > maxDepth {
		d.fail("values are nested too deeply")
	}
	items := d.room(d.count(1))
	in, at := d.in, d.position
	for i := range items {
		if rest := in[at:]; len(rest) > 1 {
			switch t := connect.Type(rest[0]); {
			case t == connect.String && rest[1] < oneByteLimit && 2+int(rest[1]) <= len(rest):
				items[i], at = connect.BorrowedString(rest[2:2+int(rest[1])]), at+2+int(rest[1])
				continue
			case t.IsInteger():
				if n, size := binary.Varint(rest[1:]); size > 0 {
					items[i], at = connect.IntValue(t, n), at+1+size
					continue
				}
			}
		}
		d.position = at
		items[i] = d.value(depth)
		at = d.position
	}
	d.position = at
	return items
}

// room returns n values for the caller to overwrite.
func (d *Decoder) room(n int) []connect.Value {
	if n > cap(d.values)-len(d.values) {
		d.values = make([]connect.Value, 0, max(n, 2*cap(d.values)))
	}
	from := len(d.values)
	d.values = d.values[:from+n]
	return slices.Clip(d.values[from:])
}

// fail notes the first error, and skips to the end, where all reads give zero.
func (d *Decoder) fail(why string) {
	if d.err == nil {
		d.err = fmt.Errorf("the batch is malformed at byte %d: %s", d.position, why)
	}
	d.position = len(d.in)
}

// count reads how many things follow, each of at least size bytes.
func (d *Decoder) count(size int) int {
	n := d.uint()
	if n > uint64(d.budget) || int(n)*size > len(d.in)-d.position {
		d.fail("a count is larger than the batch")
		return 0
	}
	d.budget -= int(n)
	return int(n)
}

func (d *Decoder) take(n uint64) []byte {
	if n > uint64(len(d.in)-d.position) {
		d.fail("it ends early")
		return nil
	}
	from := d.position
	d.position += int(n)
	return d.in[from:d.position:d.position]
}

func (d *Decoder) byte() byte {
	if d.position == len(d.in) {
		d.fail("it ends early")
		return 0
	}
	d.position++
	return d.in[d.position-1]
}

func (d *Decoder) flag() bool {
	b := d.byte()
	if b > 1 {
		d.fail("a flag is neither 0 nor 1")
	}
	return b == 1
}

func (d *Decoder) uint() uint64 {
	if d.position < len(d.in) && d.in[d.position] < oneByteLimit {
		d.position++
		return uint64(d.in[d.position-1])
	}
	n, size := binary.Uvarint(d.in[d.position:])
	if size <= 0 {
		d.fail("a number is cut short or too large")
		return 0
	}
	d.position += size
	return n
}

func (d *Decoder) int() int64 { return unzigzag(d.uint()) }

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func (d *Decoder) float() float64 {
	if b := d.take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

func (d *Decoder) text() string { return connect.BorrowedString(d.take(d.uint())).Text() }
