package rows

import (
	"bufio"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/connectors/internal/spool"
)

// Pending holds a table's changes until they are committed.
//
// An equality delete spares the rows of its own commit. So a row whose key comes
// again is left out of its file, and no position delete is needed.
type Pending struct {
	Pool *spool.Pool

	files  map[*Layout]map[string]*File // by partition
	latest map[string]place             // the last row of each key
	keys   *Layout
}

type place struct {
	file *File // nil after a delete
	row  int64
}

// File is the rows of one data file, or the keys of one delete file.
type File struct {
	Layout *Layout

	deletes    bool
	partition  map[int]any
	rows       *spool.Buffer
	count      int64
	superseded []int64
}

// Load is what changes take up.
type Load struct {
	Bytes       int64
	Files, Keys int
}

// Add keeps a change, and adds what it takes up to the load.
func (p *Pending) Add(c *Change, load *Load) {
	if p.files == nil {
		p.files, p.latest = make(map[*Layout]map[string]*File), make(map[string]place)
	}
	var at place
	if !c.values.IsNull() {
		if at.file = p.files[c.layout][string(c.partition)]; at.file == nil {
			at.file = p.open(c)
			load.Files++
		}
		at.row = at.file.count
		at.file.append(c.row)
	}
	load.Bytes += int64(len(c.row) + len(c.key))
	if len(c.key) == 0 {
		return
	}
	if earlier, seen := p.latest[string(c.key)]; !seen {
		load.Keys++
	} else if earlier.file != nil {
		earlier.file.superseded = append(earlier.file.superseded, earlier.row)
	}
	p.latest[string(c.key)], p.keys = at, c.layout.key
}

func (p *Pending) open(c *Change) *File {
	if p.files[c.layout] == nil {
		p.files[c.layout] = make(map[string]*File)
	}
	f := &File{Layout: c.layout, partition: c.layout.partitionOf(c.values), rows: p.Pool.NewBuffer()}
	p.files[c.layout][string(c.partition)] = f
	return f
}

// HasDeletes reports whether [Pending.Seal] makes a delete file.
func (p *Pending) HasDeletes() bool { return len(p.latest) > 0 }

// Seal returns the files to write. The deletes get a spec without partitions, so
// that they reach a row wherever it is. Only Release may follow.
func (p *Pending) Seal(schema *iceberg.Schema, unpartitioned iceberg.PartitionSpec) (files []*File) {
	if p.HasDeletes() {
		layout := *p.keys
		layout.Schema, layout.Spec = schema, unpartitioned
		f := &File{Layout: &layout, deletes: true, rows: p.Pool.NewBuffer()}
		for _, key := range slices.Sorted(maps.Keys(p.latest)) {
			f.append([]byte(key))
		}
		p.files[f.Layout] = map[string]*File{"": f}
	}
	for _, partitions := range p.files {
		for _, f := range partitions {
			if f.count > int64(len(f.superseded)) {
				files = append(files, f)
			}
		}
	}
	return files
}

// Release drops all changes.
func (p *Pending) Release() {
	for _, partitions := range p.files {
		for _, f := range partitions {
			f.rows.Release()
		}
	}
	*p = Pending{Pool: p.Pool}
}

func (f *File) append(row []byte) {
	f.rows.Append(row)
	f.count++
}

// Write writes the Parquet file that is to be stored at the location, and
// describes it for a manifest. Different files may be written at once.
func (f *File) Write(out *spool.Buffer, location string) (iceberg.DataFile, error) {
	var in io.Reader = f.rows.Reader()
	if len(f.superseded) > 0 {
		slices.Sort(f.superseded)
		in = &survivors{in: bufio.NewReader(in), superseded: f.superseded}
	}
	stats := newStatistics(f.Layout.leaves)
	if err := f.Layout.file.Write(out, in, f.rows.Size(), stats.observe); err != nil {
		return nil, err
	}

	content, ids := iceberg.EntryContentData, []int(nil)
	if f.deletes {
		content = iceberg.EntryContentEqDeletes
		for _, leaf := range f.Layout.leaves {
			ids = append(ids, leaf.ID)
		}
	}
	count := f.count - int64(len(f.superseded))
	builder, err := iceberg.NewDataFileBuilder(f.Layout.Spec, content, location, iceberg.ParquetFile, f.partition, nil, nil, count, out.Size())
	if err != nil {
		return nil, err
	}
	if f.deletes {
		builder.EqualityFieldIDs(ids)
	}
	return stats.addTo(builder).Build(), nil
}

// survivors reads rows, less those that are superseded.
type survivors struct {
	in         *bufio.Reader
	superseded []int64 // in order
	next       int64   // the number of the next row
	left       int     // bytes of the present one
}

func (s *survivors) Read(dst []byte) (int, error) {
	for ; s.left == 0; s.next++ {
		head, err := s.in.Peek(format.RowHeadSize)
		if err != nil {
			return 0, err
		}
		size := format.RowHeadSize + int(binary.LittleEndian.Uint32(head))
		if len(s.superseded) == 0 || s.superseded[0] != s.next {
			s.left = size
			continue
		}
		s.superseded = s.superseded[1:]
		if _, err := s.in.Discard(size); err != nil {
			return 0, err
		}
	}
	n, err := s.in.Read(dst[:min(len(dst), s.left)])
	s.left -= n
	return n, err
}
