package commitlog

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// Load reads the folder through, before any other use, and mends what a crash has left.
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
	for i, s := range found {
		if err := l.loadSegment(s, i == len(found)-1, log); err != nil {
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

func (l *Log) loadSegment(file *segment, last bool, log *slog.Logger) error {
	if file.base < l.end { // compaction had merged it into the one before
		return os.Remove(file.path)
	}
	s := newSegment(l.dir, file.base)
	l.segments, l.end = append(l.segments, s), s.base
	err := file.scan(0, func(b Batch, _ int64) bool {
		s.grow(b)
		l.writers.note(b)
		l.end = b.end()
		return true
	})
	switch {
	case !errors.Is(err, errDamaged):
		return err
	case last:
		log.Warn("embedded broker drops the damaged end of a file", "file", s.path, "bytes", file.size-s.size)
		return os.Truncate(s.path, s.size)
	default:
		log.Error("embedded broker skips the rest of a damaged file, whose records are lost", "file", s.path, "from_offset", l.end, "bytes", file.size-s.size)
		return nil
	}
}
