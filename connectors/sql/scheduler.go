package sql

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// scheduler groups rows into few statements, whose result is that of applying
// the rows one by one.
//
// Each table's rows are dealt into waves. A wave runs after the one before it,
// and within it the deletes run first. Where rows must stay in order, a wave is
// a run of rows of one shape. Elsewhere a row joins the first wave after its
// key's previous row, or takes that row's place if it overwrites all of it.
//
// Where one key may have two spellings, no row passes one of another shape. A
// statement that then meets a key twice fails, and its rows are tried apart.
type scheduler struct {
	round  int // counts the calls of schedule
	tables int
	seed   maphash.Seed

	parentsFirst bool // tables are written in the order of their foreign keys

	latest map[uint64]int32 // the last row of each key, by a hash of table and key
	slots  []slot           // one for each row
	stepOf map[stepKey]int32
	steps  []step
	values [][]connect.Value
	text   []byte
}

// lane is the scheduler's state for one table in one round.
type lane struct {
	round int
	rank  int   // tables are written in the order in which they first appear
	wave  int32 // the highest so far
	floor int32 // the first wave that a row may join
	last  *shape

	isLoose bool // a key has come that only the database can compare
}

func (l *lane) start(round, rank int, first *shape) { *l = lane{round: round, rank: rank, last: first} }

type slot struct{ wave, step int32 }

const overwritten = -1 // the wave of a row that need not be written

type stepKey struct {
	shape *shape
	wave  int32
}

// step is one statement with its rows.
type step struct {
	stepKey
	count int
	rows  [][]connect.Value
}

func newScheduler() *scheduler {
	return &scheduler{seed: maphash.MakeSeed(), stepOf: make(map[stepKey]int32)}
}

// schedule returns the steps, which are valid until the next call.
func (s *scheduler) schedule(rows []row, inserts bool) []step {
	s.round++
	s.tables = 0
	s.latest = emptied(s.latest, len(rows))
	s.slots = slices.Grow(s.slots[:0], len(rows))[:len(rows)]
	for i := range rows {
		shape := rows[i].shape
		lane := &shape.table.lane
		if lane.round != s.round {
			s.tables++
			lane.start(s.round, s.tables, shape)
			if s.parentsFirst {
				lane.rank += shape.table.Ancestors * len(rows)
			}
		}
		switch {
		case shape.truncates || shape.moves != "":
			s.slots[i].wave = lane.wave + 1
			lane.wave += 2
			lane.floor = lane.wave
		case inserts || shape.table.InOrder:
			if shape != lane.last {
				lane.wave, lane.last = lane.wave+1, shape
			}
			s.slots[i].wave = lane.wave
		default:
			s.slots[i].wave = s.waveByKey(rows, i, lane)
			lane.wave = max(lane.wave, s.slots[i].wave)
		}
	}
	return s.group(rows)
}

// emptied returns an empty map, at a cost that fits the number of rows: clearing
// a large map for each of many small rounds would take quadratic time.
func emptied[K comparable](m map[K]int32, rows int) map[K]int32 {
	if m == nil || len(m) > 4*rows+64 {
		return make(map[K]int32)
	}
	clear(m)
	return m
}

func (s *scheduler) waveByKey(rows []row, i int, lane *lane) int32 {
	r := &rows[i]
	hash, isLoose := uint64(lane.rank), lane.isLoose
	for k, v := range r.values[:r.shape.Keys] {
		part, isSure := s.hashKey(&r.shape.Fields[k], v)
		hash = maphash.Comparable(s.seed, [2]uint64{hash, part})
		isLoose = isLoose || !isSure || r.shape.Table.Collated
	}
	if isLoose && (!lane.isLoose || r.shape != lane.last) {
		lane.floor = lane.wave + 1
	}
	lane.isLoose, lane.last = isLoose, r.shape
	j, seen := s.latest[hash]
	s.latest[hash] = int32(i)
	if !seen || s.slots[j].wave < lane.floor {
		return lane.floor
	}
	wave := s.slots[j].wave
	switch earlier := &rows[j]; {
	case earlier.shape.Op == db.Delete:
		return wave
	case overwrites(r, earlier):
		s.slots[j].wave = overwritten
		return wave
	case earlier.shape == r.shape && r.shape.Table.TakesRepeats:
		return wave
	}
	return wave + 1
}

// hashKey hashes a key's field as its column would hold it. It is sure if every
// value that the database holds equal has the same hash.
func (s *scheduler) hashKey(f *db.Field, v connect.Value) (hash uint64, isSure bool) {
	// A value that can't be converted is refused later, so any hash will do.
	switch kind := f.To.Kind; kind {
	case cell.Int:
		n, _ := f.Int(v)
		return uint64(n), true
	case cell.UUID:
		s.text, _ = f.AppendUUID(s.text[:0], v)
	case cell.Bytes:
		s.text, _ = f.AppendBytes(s.text[:0], v)
	default:
		// This covers citext, char(n) and a decimal's scale. It does no harm if two keys turn out to differ.
		s.text, _ = f.AppendText(s.text[:0], v)
		text := bytes.TrimRight(s.text, " ")
		if kind == cell.Decimal {
			text = bytes.TrimRight(text, "0.")
		}
		isSure = kind == cell.Text || v.Type() != connect.String && !v.Type().IsFloat() && !v.Type().IsNested()
		return maphash.Bytes(s.seed, bytes.ToLower(text)), isSure
	}
	return maphash.Bytes(s.seed, s.text), true
}

// overwrites reports whether nobody could tell if the earlier row was never
// written. A row that the database might refuse has to be tried, to be reported.
func overwrites(later, earlier *row) bool {
	shape := earlier.shape
	isDelete := later.shape.Op == db.Delete
	if shape.Table.Guarded || later.shape != shape && (!isDelete || shape.lacks != nil || later.shape.table != shape.table) ||
		!slices.EqualFunc(later.values[:later.shape.Keys], earlier.values[:shape.Keys], connect.Value.Equal) {
		return false
	}
	for i, v := range earlier.values {
		switch field := &shape.Fields[i]; {
		case !isDelete && v.Equal(later.values[i]): // if this is refused, so is the later row
		case v.IsNull() && field.Column.NotNull, !v.IsNull() && !field.Fits(v):
			return false
		}
	}
	return true
}

// group collects the rows of each shape and wave, by a counting sort.
func (s *scheduler) group(rows []row) []step {
	s.stepOf, s.steps = emptied(s.stepOf, len(rows)), s.steps[:0]
	var last stepKey
	var index int32
	for i := range rows {
		key := stepKey{rows[i].shape, s.slots[i].wave}
		if key.wave == overwritten {
			continue
		}
		if key != last {
			var known bool
			if index, known = s.stepOf[key]; !known {
				index = int32(len(s.steps))
				s.stepOf[key], s.steps = index, append(s.steps, step{stepKey: key})
			}
			last = key
		}
		s.slots[i].step = index
		s.steps[index].count++
	}

	s.values = slices.Grow(s.values[:0], len(rows))
	start := 0
	for i := range s.steps {
		s.steps[i].rows = s.values[start:start]
		start += s.steps[i].count
	}
	for i, slot := range s.slots {
		if slot.wave != overwritten {
			s.steps[slot.step].rows = append(s.steps[slot.step].rows, rows[i].values)
		}
	}
	writesLast := func(s step) int {
		if s.shape.Op == db.Delete {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(s.steps, func(a, b step) int {
		return cmp.Or(a.shape.table.lane.rank-b.shape.table.lane.rank, int(a.wave-b.wave), writesLast(a)-writesLast(b))
	})
	return s.steps
}
