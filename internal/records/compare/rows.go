package compare

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// rows matches one pile's items that are put and deleted by key.
type rows struct {
	*Comparison
	report func(Difference)

	byKey   map[rowKey]int
	all     []row
	parts   []part   // of the rows that were found
	digests []uint64 // of one row, by name
}

type rowKey struct {
	target int
	key    string
}

// row is what was found under a key, and how that stands against its records so far.
type row struct {
	rowKey
	found int64 // more than one where nothing keeps keys unique
	parts []part

	last      Origin // of its delivered records
	hasRecord bool
	isWanted  bool
	wrong     []uint16 // the names of the parts that differ

	mayExist, mayLack bool // by a record that need not have been delivered
	isPending         bool
	letters           []Origin

	// Records of two partitions have no order, so either may have come last.
	isShared, isSettled bool

	writers map[uint16]Origin // the last record to write each part, if it is to be repaired
}

func newRows(c *Comparison, report func(Difference)) *rows {
	return &rows{Comparison: c, report: report, byKey: make(map[rowKey]int), digests: make([]uint64, math.MaxUint16+1)}
}

func (m *rows) rowOf(e *entry) *row {
	i, known := m.byKey[rowKey{e.target, string(e.key)}]
	if !known {
		key := rowKey{e.target, string(e.key)}
		i, m.all, m.byKey[key] = len(m.all), append(m.all, row{rowKey: key}), len(m.all)
	}
	return &m.all[i]
}

func (m *rows) find(e *entry) {
	r := m.rowOf(e)
	if r.found++; r.found == 1 {
		m.parts = append(m.parts, e.parts...)
		r.parts = m.parts[len(m.parts)-len(e.parts):]
	}
}

func (m *rows) expect(e *entry) {
	r, isDelivered := m.rowOf(e), e.standing == Delivered
	r.isPending = r.isPending || e.standing == Pending
	if e.standing == Lettered {
		r.letters = append(r.letters, e.origin)
	}
	if isDelivered {
		if r.hasRecord && r.last.Partition != e.origin.Partition {
			r.isShared, r.isSettled = true, r.verdict() == ""
		}
		r.last, r.hasRecord, r.isWanted = e.origin, true, e.action == connect.Put
		r.mayExist, r.mayLack = r.mayExist && r.isShared, r.mayLack && r.isShared || m.targets[e.target].mayLack(e.origin.Partition)
	}
	switch {
	case e.action == connect.Delete && isDelivered:
		r.wrong = nil
	case e.action == connect.Delete:
		r.mayLack = true
	case m.compare(r, e) && !isDelivered:
		if r.mayExist = true; r.mayLack { // it may have been made anew, without its other parts
			r.wrong = nil
		}
	}
}

// compare brings r.wrong up to date, and reports whether the row has all of e's parts.
func (m *rows) compare(r *row, e *entry) (matches bool) {
	if r.found == 0 {
		return false
	}
	for _, p := range r.parts {
		m.digests[p.name()] = p.digest()
	}
	matches = true
	for _, p := range e.parts {
		isEqual := m.digests[p.name()] == p.digest()
		matches = matches && isEqual
		switch i := slices.Index(r.wrong, p.name()); {
		case isEqual && i >= 0:
			r.wrong = slices.Delete(r.wrong, i, i+1)
		case !isEqual && i < 0 && e.standing == Delivered:
			r.wrong = append(r.wrong, p.name())
		}
	}
	for _, p := range r.parts {
		m.digests[p.name()] = 0
	}
	return matches
}

// verdict is empty if the row is as it should be.
func (r *row) verdict() Kind {
	switch {
	case r.isSettled:
	case r.isWanted && r.found == 0 && !r.mayLack:
		return Missing
	case r.isWanted && len(r.wrong) > 0:
		return Different
	case !r.isWanted && r.found > 0 && !r.mayExist:
		return Extra
	}
	return ""
}

// isRepairable leaves a row to the connector if that is about to write it.
func (r *row) isRepairable() bool { return !r.isPending && !r.isShared }

// finish reports the pile's differences, and gets ready for the next.
func (m *rows) finish(expected *pile) (checked int64) {
	m.findWriters(expected)
	for i := range m.all {
		r := &m.all[i]
		if r.isWanted {
			checked++
		}
		if kind := r.verdict(); kind != "" {
			m.report(m.describe(r, kind))
		}
		if r.found > 1 {
			m.report(Difference{Kind: Extra, Count: r.found - 1, Target: m.targets[r.target].name, Key: r.key})
		}
	}
	clear(m.byKey)
	m.all, m.parts = m.all[:0], m.parts[:0]
	return checked
}

// findWriters reads the pile again if it has rows to write. A row's last record
// alone would not do, since it may hold only some of the parts.
func (m *rows) findWriters(expected *pile) {
	needed := false
	for i := range m.all {
		if r := &m.all[i]; r.isWanted && r.verdict() != "" && r.isRepairable() {
			r.writers, needed = make(map[uint16]Origin), true
		}
	}
	if !needed {
		return
	}
	for e := range m.spill.read(expected) {
		if e.action == connect.Add || e.standing != Delivered || m.targets[e.target].voids(e) {
			continue
		}
		switch r := m.rowOf(e); {
		case r.writers == nil:
		case e.action == connect.Delete:
			clear(r.writers)
		default:
			for _, p := range e.parts {
				r.writers[p.name()] = e.origin
			}
		}
	}
}

func (m *rows) describe(r *row, kind Kind) Difference {
	t := m.targets[r.target]
	d := Difference{Kind: kind, Count: 1, Target: t.name, Key: r.key}
	if r.hasRecord {
		d.Origin = new(r.last)
	} else {
		d.Kind = t.unexplained()
	}
	for _, number := range r.wrong {
		d.Parts = append(d.Parts, t.names[number])
	}
	first := r.last
	if r.writers != nil {
		d.Redo = slices.AppendSeq([]Origin{r.last}, maps.Values(r.writers))
		slices.SortFunc(d.Redo, Origin.Compare)
		first, d.Redo = d.Redo[0], slices.Compact(d.Redo)
	}
	// A replayed letter, or a record that is bad only now, may have left a newer value.
	if slices.ContainsFunc(r.letters, first.mayPrecede) || m.mayBeOutdated(first, kind) {
		d.Redo = nil
	} else {
		d.Remove = kind == Extra && r.hasRecord && r.isRepairable()
	}
	return d
}

func (o Origin) mayPrecede(other Origin) bool {
	return o.Partition != other.Partition || o.Offset < other.Offset
}

// Compare orders origins by partition and then by offset.
func (o Origin) Compare(other Origin) int {
	return cmp.Or(cmp.Compare(o.Partition, other.Partition), cmp.Compare(o.Offset, other.Offset))
}
