package commitlog

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// Load reads the folder through, before any other use, and mends what a crash has left.
// Any other damage is an error, and stays as it is.
func (l *Log) Load(log *slog.Logger) error {
	found, err := listSegments(l.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := disk.ReadJSON(l.marksPath(), &l.marks); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for len(found) > 0 {
		if found, err = l.loadSegment(found[0], found[1:], log); err != nil {
			return err
		}
	}

	switch known := l.marks.end(); {
	case len(l.segments) == 0:
		l.start, l.end = known, known
	case known > l.end:
		log.Warn("embedded broker has lost the end of a partition", "folder", l.dir, "end_offset", l.end, "was_at_least", known)
		l.end = max(l.end, l.marks.Start)
		l.marks = marks{Start: l.marks.Start}
		if err := l.saveMarks(); err != nil {
			return err
		}
		fallthrough
	default:
		l.start = max(l.marks.Start, l.segments[0].base)
		// What a killed worker wrote last may be in memory only.
		if err := l.flush(l.segments[len(l.segments)-1].path, true); err != nil {
			return err
		}
	}
	l.durable = l.end
	return l.dropBelow(l.start)
}

// listSegments returns the segments in order, each as large as its file. It
// removes the files that a log has no use for.
func listSegments(dir string) ([]*segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var all []*segment
	for _, e := range entries {
		if kind := filepath.Ext(e.Name()); kind == disk.TempSuffix || kind == ".idx" || e.Name() == "snapshot.json" { // the last two are of format 1
			if err := os.Remove(filepath.Join(dir, e.Name())); err != nil {
				return nil, err
			}
		}
		name, isSegment := strings.CutSuffix(e.Name(), segmentSuffix)
		base, err := strconv.ParseInt(name, 10, 64)
		if !isSegment || err != nil {
			continue
		}
		info, err := e.Info()
		if err != nil {
			return nil, err
		}
		s := newSegment(dir, base)
		s.size = info.Size()
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b *segment) int { return cmp.Compare(a.base, b.base) })
	return all, nil
}

// loadSegment returns those of the later files that are still to be loaded.
func (l *Log) loadSegment(file *segment, later []*segment, log *slog.Logger) ([]*segment, error) {
	s := newSegment(l.dir, file.base)
	l.segments, l.end = append(l.segments, s), s.base
	var last [headerBytes]byte
	var lastAt int64
	var disorder error
	err := file.scan(0, func(b Batch, position int64) bool {
		if b.first() < l.end { // no checksum covers an offset, so it may be this one or the one before
			disorder = file.damaged(lastAt, position+int64(len(b)))
			return false
		}
		s.grow(b)
		l.writers.note(b)
		l.end, last, lastAt = b.end(), [headerBytes]byte(b), position
		return true
	})
	if errors.Is(err, errDamaged) {
		err = l.cutTornEnd(file, s.size, len(later) == 0, log)
	}
	if err = cmp.Or(err, disorder); err != nil {
		return nil, err
	}

	// A compaction that was cut short leaves files that it had merged into this one.
	merged := later[:sort.Search(len(later), func(i int) bool { return later[i].base >= l.end })]
	if len(merged) > 0 {
		if found, err := merged[len(merged)-1].holds(last[:]); err != nil || !found {
			return nil, cmp.Or(err, file.damaged(lastAt, s.size))
		}
	}
	for _, leftover := range merged {
		if err := os.Remove(leftover.path); err != nil {
			return nil, err
		}
	}
	return later[len(merged):], nil
}
