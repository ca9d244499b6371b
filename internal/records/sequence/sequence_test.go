package sequence

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

var boundaries = connect.Partition{Topic: "db.transaction"}

// object makes a value with no schema from names and values.
func object(pairs ...any) connect.Value {
	var items []connect.Value
	for _, item := range pairs {
		switch item := item.(type) {
		case string:
			items = append(items, connect.StringValue(item))
		case int:
			items = append(items, connect.Int64Value(int64(item)))
		case connect.Value:
			items = append(items, item)
		}
	}
	return connect.MapValue(items)
}

// message is a record. Its row numbers the changes in the source's order, from 1.
type message struct {
	connect.Partition
	offset int64
	value  connect.Value
	row    int
}

func tableAt(table string, index int) connect.Partition {
	return connect.Partition{Topic: "db.public." + table, Index: int32(index)}
}

func event(op, table string, source []any, block ...any) connect.Value {
	return object("op", op, "after", object("id", 1), "transaction", object(block...),
		"source", object(append([]any{"schema", "public", "table", table}, source...)...))
}

func endOf(id string, counts map[string]int) message {
	var tables []connect.Value
	total := 0
	for _, table := range slices.Sorted(maps.Keys(counts)) {
		tables, total = append(tables, object("data_collection", "public."+table, "event_count", counts[table])), total+counts[table]
	}
	return message{Partition: boundaries, value: object("status", "END", "id", id, "event_count", total, "data_collections", connect.ArrayValue(tables))}
}

type logs map[connect.Partition][]message

func (l logs) add(messages ...message) {
	for _, m := range messages {
		if m.offset = int64(len(l[m.Partition])); m.Topic != "db.public.out" {
			l[m.Partition] = append(l[m.Partition], m)
		}
	}
}

// history returns a snapshot and transactions as a source that crashes would write
// them, and the numbers of rows after which a transaction ends.
func history(r *rand.Rand, isPostgres bool) (written logs, commits []int) {
	tables, rows := []string{"a", "b", "c", "out"}, 0
	written = logs{}
	for range r.IntN(30) {
		table := tables[r.IntN(3)]
		rows++
		written.add(message{Partition: tableAt(table, r.IntN(3)), value: event("r", table, []any{"snapshot", "true"}), row: -1})
	}
	commits = []int{0, rows}

	var stream []message
	for n := 1; n <= 40; n++ {
		commit, counts := 1000*(n+5), map[string]int{}
		id := func(lsn int) string {
			if isPostgres {
				return fmt.Sprintf("%d:%d", 900+n^3, lsn) // neither is in the order of the commits
			}
			return fmt.Sprintf("file=binlog.%06d,pos=%d", 1+n/10, 4+n%10)
		}
		stream = append(stream, message{Partition: boundaries, value: object("status", "BEGIN", "id", id(commit-1))})
		for order := range r.IntN(1 + r.IntN(40)) {
			table, lsn := tables[r.IntN(4)], commit-1-r.IntN(3000)
			if counts[table]++; table != "out" {
				rows++
			}
			p := tableAt(table, r.IntN(3))
			stream = append(stream, message{Partition: p, row: rows, value: event("u", table,
				[]any{"sequence", fmt.Sprintf(`["%d","%d"]`, commit-1000, lsn)}, "id", id(lsn), "total_order", order+1, "data_collection_order", counts[table])})
			if r.IntN(5) == 0 {
				stream = append(stream, message{Partition: p}) // a tombstone
			}
		}
		stream, commits = append(stream, endOf(id(commit), counts)), append(commits, rows)
	}

	// At a crash each partition has got to a point of its own, and the source goes back before them all.
	from := 0
	for range r.IntN(4) {
		reached := map[connect.Partition]int{}
		stored := from + r.IntN(len(stream)-from)
		for i, m := range stream[from:] {
			if reached[m.Partition] == 0 {
				reached[m.Partition] = stored + r.IntN(200)
			}
			if from+i < reached[m.Partition] {
				written.add(m)
			}
		}
		from = stored
	}
	written.add(stream[from:]...)
	return written, commits
}

// run is one life of a sink that reads the logs.
type run struct {
	*Sequencer[message]
	logs    logs
	stamper *Stamper
	read    map[connect.Partition]int64
	skips   []message
}

func start(written logs, cursors map[connect.Partition]int64) *run {
	r := &run{Sequencer: New[message](boundaries.Topic, 8), logs: written, read: map[connect.Partition]int64{}}
	r.stamper = NewStamper(boundaries.Topic, func(topic string) bool { return topic != "db.public.out" })
	maps.Copy(r.read, cursors)
	for _, m := range written[boundaries][max(cursors[boundaries]-4, 0):cursors[boundaries]] {
		r.Recall(r.stamper.Boundary(connect.Data{Value: m.value}))
	}
	return r
}

func (r *run) fetch(p connect.Partition, most int) {
	for _, m := range r.logs[p][r.read[p]:min(int(r.read[p])+most, len(r.logs[p]))] {
		stamp := r.stamper.Boundary(connect.Data{Value: m.value})
		if p != boundaries {
			stamp = r.stamper.Event(p.Topic, connect.Data{Value: m.value})
		}
		if m.value.Type() == connect.Bytes {
			stamp = Unreadable(errors.New("it is not JSON"))
		}
		isSkipped := slices.ContainsFunc(r.skips, func(s message) bool { return s.Partition == p && s.offset == m.offset })
		r.Add(p, Entry[message]{Record: m, Offset: m.offset, Bytes: 1, Stamp: stamp, Skipped: isSkipped})
		r.read[p]++
	}
}

// next fetches only partitions of which nothing waits, so memory is bounded. It returns nil when that does not help.
func (r *run) next(random *rand.Rand) *Unit[message] {
	for {
		unit, need := r.Next()
		if unit != nil {
			return unit
		}
		var empty []connect.Partition
		for p, log := range r.logs {
			if r.read[p] < int64(len(log)) && need != Records {
				r.Expect(p, int64(len(log)))
			}
			if r.read[p] < int64(len(log)) && r.Buffered(p) == 0 {
				empty = append(empty, p)
			}
		}
		slices.SortFunc(empty, func(a, b connect.Partition) int { return strings.Compare(a.String(), b.String()) })
		switch {
		case need != Records:
			r.Surveyed()
		case len(empty) == 0:
			return nil
		default:
			r.fetch(empty[random.IntN(len(empty))], 1+random.IntN(6))
		}
	}
}

func TestEachRowLandsOnceInOrderAndInItsTransaction(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 18))
		written, commits := history(random, seed%2 == 0)
		cursors, durable := map[connect.Partition]int64{}, 0
		r, offsets, rows := start(written, cursors), maps.Clone(cursors), durable
		for unit := r.next(random); unit != nil; unit = r.next(random) {
			for _, step := range unit.Steps {
				m := step.Record
				if m.offset < offsets[m.Partition] || m.offset > offsets[m.Partition] && m.Partition != boundaries {
					t.Fatalf("seed %d: %s goes from offset %d to %d", seed, m.Partition, offsets[m.Partition], m.offset)
				}
				if offsets[m.Partition] = m.offset + 1; step.IsPassed {
					continue
				}
				if rows++; m.row != rows && (m.row != -1 || rows > commits[1]) {
					t.Fatalf("seed %d: row %d came in place of %d", seed, m.row, rows)
				}
			}
			if unit.Ends && !slices.Contains(commits, rows) || len(unit.Steps) == 0 {
				t.Fatalf("seed %d: a unit of %d steps ends after row %d, and transactions end at %v", seed, len(unit.Steps), rows, commits)
			}
			if unit.Ends {
				cursors, durable = maps.Clone(offsets), rows
			}
			if random.IntN(15) == 0 { // kill -9
				r, offsets, rows = start(written, cursors), maps.Clone(cursors), durable
			}
		}
		if durable != commits[len(commits)-1] {
			t.Fatalf("seed %d: it stopped at row %d of %d: %+v", seed, durable, commits[len(commits)-1], r.Obstacle())
		}
		for p, log := range written {
			if cursors[p] != int64(len(log)) && r.beforeLast != (position{}) {
				t.Fatalf("seed %d: %s is left at offset %d of %d", seed, p, cursors[p], len(log))
			}
		}
	}
}

func TestObstaclesAreNamedAndCanBeSkipped(t *testing.T) {
	change := func(row int, table, id string, order, tableOrder int) message {
		return message{Partition: tableAt(table, 0), row: row, value: event("c", table, nil, "id", id, "total_order", order, "data_collection_order", tableOrder)}
	}
	const first, second = "file=log.1,pos=100", "file=log.1,pos=200"
	one := map[string]int{"a": 1}
	truncate := message{Partition: tableAt("a", 1), row: 2, value: event("t", "a", []any{"file", "log.1", "pos", 150})}
	garbled := message{Partition: tableAt("a", 0), row: 2, value: connect.BytesValue([]byte{0})}
	renamed := change(1, "b", first, 1, 1)
	renamed.Partition = tableAt("a", 0)
	for name, c := range map[string]struct {
		messages []message
		cause    string
		rows     []int // once the obstacle is skipped
	}{
		"none, with MySQL's truncate": {
			[]message{change(1, "a", first, 1, 1), truncate, change(3, "a", second, 1, 1), truncate, endOf(first, one), endOf(second, one)}, "", []int{1, 2, 2, 3}},
		"missing topic": {
			[]message{change(1, "a", first, 2, 1), endOf(first, map[string]int{"a": 1, "b": 1})}, first + " waits for event 1 of its 1 in db.public.b: the topic is missing", []int{1}},
		"expired event": {
			[]message{change(1, "a", first, 2, 2), change(2, "a", second, 1, 1), endOf(first, map[string]int{"a": 2}), endOf(second, one)}, "may have expired", []int{1, 2}},
		"expired END": {
			[]message{change(1, "b", first, 1, 1), change(2, "a", second, 1, 1), endOf(second, one)}, first + " has no END", []int{1, 2}},
		"undecodable event": {
			[]message{change(1, "a", first, 1, 1), garbled, change(3, "a", first, 3, 3), endOf(first, map[string]int{"a": 3})}, "it is not JSON", []int{1, 2, 3}},
		"no END":   {[]message{change(1, "a", first, 1, 1)}, first + " waits for its END in db.transaction", []int{1}},
		"no block": {[]message{change(1, "a", "", 0, 0)}, "provide.transaction.metadata=true", []int{1}},
		"renamed":  {[]message{renamed, endOf(first, map[string]int{"out": 1})}, `has to be "db.public.b"`, []int{1}},
	} {
		written := logs{}
		written.add(c.messages...)
		drain := func(skips ...message) (rows []int, _ *Obstacle) {
			r, random := start(written, nil), rand.New(rand.NewPCG(1, 1))
			r.skips = skips
			for unit := r.next(random); unit != nil; unit = r.next(random) {
				for _, step := range unit.Steps {
					if !step.IsPassed {
						rows = append(rows, step.Record.row)
					}
				}
			}
			return rows, r.Obstacle()
		}
		rows, obstacle := drain()
		if c.cause != "" {
			if obstacle == nil || rows != nil || !strings.Contains(obstacle.Cause, c.cause) {
				t.Fatalf("%s: the rows %v landed, and the obstacle is %+v", name, rows, obstacle)
			}
			rows, obstacle = drain(message{Partition: obstacle.Partition, offset: obstacle.Offset})
		}
		if obstacle != nil || !slices.Equal(rows, c.rows) {
			t.Errorf("%s: got the rows %v and the obstacle %+v, want %v", name, rows, obstacle, c.rows)
		}
	}
}

func TestPositionsFollowEachSourcesCommits(t *testing.T) {
	const server = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	for _, ids := range [][2]string{
		{"900:999", "899:1000"},
		{"file=bin.log.999999,pos=5000000000", "file=bin.log.1000000,pos=4"},
		{server + ":9", server + ":10"},
		{"0-2-9", "0-1-10"},
	} {
		_, earlier := parseID(ids[0])
		_, later := parseID(ids[1])
		if !earlier.isAtOrBefore(later) || later.isAtOrBefore(earlier) {
			t.Errorf("%q are at %v and %v", ids, earlier, later)
		}
	}
}

func FuzzParseID(f *testing.F) {
	for _, id := range []string{"571:53195528", "file=binlog.000003,pos=154", "a-b-c-d-e:23", "0-1-23", ""} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if shared, _ := parseID(id); !strings.HasPrefix(id, shared) || shared == "" && id != "" {
			t.Errorf("%q is no start of %q", shared, id)
		}
	})
}
