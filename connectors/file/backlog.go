package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// The backlog is a folder of segments that the cursors cover and that their files
// could not take. Each is a journal of its own, whose cursor change lists the
// partitions that fed it. Nothing else is appended to a file before its backlog.

func backlogSuffix(topic string) string { return fmt.Sprintf("-%.16x", sha256.Sum256([]byte(topic))) }

func (d *destination) backlogPath(change *cursorChange, s *segment) string {
	return filepath.Join(d.backlog, fmt.Sprintf("%020d%s", change.Sequence, backlogSuffix(s.topic)))
}

// setAside moves a batch's failed segments to the backlog, durably.
func (d *destination) setAside(e *entry) error {
	for _, s := range e.segments {
		if s.err == nil {
			continue
		}
		feeders := slices.DeleteFunc(slices.Clone(e.change.Cursors), func(c storedCursor) bool {
			return d.template.perTopic && c.Topic != s.topic && !slices.Contains(e.change.Routes[s.topic], c.Topic)
		})
		alone := entry{segments: []segment{s}, data: s.data, change: &cursorChange{Version: cursorsVersion, Sequence: e.change.Sequence, Cursors: feeders}}
		if err := os.MkdirAll(d.backlog, 0o700); err != nil {
			return err
		}
		if err := disk.SyncFolder(d.template.root); err != nil {
			return err
		}
		if err := disk.Replace(d.backlogPath(e.change, &s), append(alone.appendHead(nil), s.data...)); err != nil {
			return err
		}
	}
	return nil
}

// arrears says why files still have a backlog.
type arrears struct {
	byPath   map[string]error
	byFeeder map[cursorKey]error
}

// catchUp appends what it can of the backlog: all of it, or with only, that of
// those segments' files. It waits for no lock.
func (d *destination) catchUp(ctx context.Context, log *slog.Logger, only []segment) (arrears, error) {
	if !d.journal.held {
		return arrears{}, nil
	}
	names, err := os.ReadDir(d.backlog)
	if errors.Is(err, fs.ErrNotExist) {
		return arrears{}, nil
	} else if err != nil {
		return arrears{}, err
	}
	wanted := make(map[string]bool)
	for i := range only {
		wanted[backlogSuffix(only[i].topic)] = true
	}
	left := arrears{make(map[string]error), make(map[cursorKey]error)}
	for _, name := range names {
		_, hash, _ := strings.Cut(name.Name(), "-")
		if strings.HasSuffix(hash, disk.TempSuffix) || only != nil && !wanted["-"+hash] {
			continue
		}
		if err := d.catchUpOne(ctx, log, filepath.Join(d.backlog, name.Name()), left); err != nil {
			return arrears{}, err
		}
	}
	_ = os.Remove(d.backlog) // if it is empty
	return left, nil
}

func (d *destination) catchUpOne(ctx context.Context, log *slog.Logger, path string, left arrears) error {
	f, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer f.Close() // each write to it is synced
	j := &journal{path: path, file: f, held: true, durable: true}
	e, err := j.read(d.template)
	if errors.Is(err, errTornEntry) || err == nil && (len(e.segments) != 1 || e.change == nil) {
		return fmt.Errorf("%s is damaged: restore it, or delete it and lose the records in it", path)
	} else if err != nil {
		return err
	}

	s := &e.segments[0]
	cause := left.byPath[s.path]
	if cause == nil {
		cause = d.inspect(ctx, wait{}, log, e, 0)
	}
	if cause == nil {
		cause = d.appendSegment(ctx, wait{}, j, e, 0)
	}
	if cause != nil {
		left.byPath[s.path] = cause
		for _, c := range e.change.Cursors {
			left.byFeeder[c.cursorKey] = cause
		}
		return nil
	}
	if err := d.files.sync(); err != nil {
		d.takeBack(ctx, e.segments)
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return disk.SyncFolder(d.backlog)
}
