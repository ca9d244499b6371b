package file

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
)

// The journal's layout, with integers in little-endian order:
//
//	header      magic and version (7 bytes), state (1), segments (8), table size (8), checksum (4), unused (4)
//	placements  for each segment: inode (8), start (8), done (8), unused (8)
//	table       the cursor change as JSON, or nothing; then for each segment its topic and its size (8);
//	            the change and the topics each have their size (8) in front
//	data        the segments' bytes
//
// The checksum covers the table, and with a cursor change the data too; without
// one the data is only ever compared. Placements are updated in place.
const (
	journalMagic  = "SWJRNL1"
	stateAt       = 7
	headerSize    = 32
	placementSize = 32

	stateSettled = 0
	statePending = 1
)

var errTornEntry = errors.New("the journal's entry is incomplete")

// entry is one batch.
type entry struct {
	segments []segment
	data     []byte        // the segments' data, end to end
	change   *cursorChange // nil unless it is delivered exactly once
}

// firstError returns why a segment is not in its file, if one is not.
func (e *entry) firstError() error {
	for i := range e.segments {
		if err := e.segments[i].err; err != nil {
			return err
		}
	}
	return nil
}

func appendUint(b []byte, n int64) []byte { return binary.LittleEndian.AppendUint64(b, uint64(n)) }

func (p placement) appendTo(b []byte) []byte {
	return appendUint(appendUint(appendUint(appendUint(b, int64(p.inode)), p.start), p.done), 0)
}

// appendHead appends to an empty slice all that comes before the data.
func (e *entry) appendHead(b []byte) []byte {
	b = append(append(b, journalMagic...), statePending)
	b = appendUint(appendUint(appendUint(b, int64(len(e.segments))), 0), 0)
	for i := range e.segments {
		b = e.segments[i].appendTo(b)
	}

	tableAt := len(b)
	var change []byte
	if e.change != nil {
		change = e.change.line()
	}
	b = append(appendUint(b, int64(len(change))), change...)
	for i := range e.segments {
		s := &e.segments[i]
		b = appendUint(append(appendUint(b, int64(len(s.topic))), s.topic...), int64(len(s.data)))
	}
	binary.LittleEndian.PutUint64(b[16:], uint64(len(b)-tableAt))
	binary.LittleEndian.PutUint32(b[24:], e.checksum(b[tableAt:]))
	return b
}

func (e *entry) checksum(table []byte) uint32 {
	sum := crc32.ChecksumIEEE(table)
	if e.change != nil {
		sum = crc32.Update(sum, crc32.IEEETable, e.data)
	}
	return sum
}

// parseEntry reads a journal. It takes topics from it and not paths, so that a
// journal can't lead outside its template.
func parseEntry(b []byte, t template) (*entry, error) {
	file := &fields{rest: b}
	file.bytes(stateAt + 1)
	count, tableSize, sum := file.uint(), file.uint(), uint32(file.uint())
	if count > uint64(len(b))/placementSize {
		return nil, errTornEntry
	}
	placements, tableBytes := &fields{rest: file.bytes(count * placementSize)}, file.bytes(tableSize)
	table, data := &fields{rest: tableBytes}, file.rest

	e := &entry{segments: make([]segment, count)}
	if change := table.bytes(table.uint()); len(change) > 0 {
		if e.change = new(cursorChange); json.Unmarshal(change, e.change) != nil || e.change.Sequence < 1 {
			return nil, errTornEntry
		}
	}
	for i := range e.segments {
		s := &e.segments[i]
		s.placement = placement{placements.uint(), int64(placements.uint()), int64(placements.uint())}
		placements.uint()
		s.topic = string(table.bytes(table.uint()))
		s.data = file.bytes(table.uint())
		var err error
		if s.path, err = t.path(s.topic); err != nil || s.start < 0 || s.done < 0 || s.done > int64(len(s.data)) {
			return nil, errTornEntry
		}
	}
	e.data = data[:len(data)-len(file.rest)]
	if file.short || table.short || e.checksum(tableBytes) != sum {
		return nil, errTornEntry
	}
	return e, nil
}

// fields reads from a buffer. Past its end it returns zeros and sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) bytes(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.short = true
		return nil
	}
	b := f.rest[:n]
	f.rest = f.rest[n:]
	return b
}

func (f *fields) uint() uint64 {
	if b := f.bytes(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}
