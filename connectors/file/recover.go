package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
)

// recover deals with a batch that the journal's last holder left unfinished.
// Without a cursor change, its records will be read again, so only a torn end is
// cut. With one, the batch is finished, and what a file can't take is set aside.
func (d *destination) recover(ctx context.Context, log *slog.Logger) error {
	pending, err := d.journal.pending()
	if err != nil || !pending {
		return err
	}
	e, err := d.journal.read(d.template)
	if errors.Is(err, errTornEntry) {
		return d.journal.settle() // no append had begun
	} else if err != nil {
		return err
	}

	if e.change != nil {
		if err := d.cursors.refresh(); err != nil {
			return err
		}
		if d.cursors.sequence >= e.change.Sequence {
			return errors.Join(d.cursors.file.Sync(), d.journal.settle())
		}
		if err := d.journal.sync(); err != nil {
			return err
		}
	}
	w := d.fileWait(nil)
	for i := range e.segments {
		s := &e.segments[i]
		if e.change != nil && !isMissing(d.backlogPath(e.change, s)) {
			s.done = int64(len(s.data)) // it was set aside before the crash
		} else {
			s.err = d.inspect(ctx, w, log, e, i)
		}
	}
	if e.change != nil {
		log.Info("finishing an interrupted batch", "journal", d.journal.path, "bytes", len(e.data))
		return d.finish(ctx, w, e)
	}
	if err := e.firstError(); err != nil {
		if ctx.Err() != nil {
			return err
		}
		log.Warn("can't check a file after an interrupted write, so a torn line would stay in it", "error", err)
	}
	return d.journal.settle()
}

// inspect finds how much of a segment has landed, and cuts its torn end if no
// one has appended behind it.
func (d *destination) inspect(ctx context.Context, w wait, log *slog.Logger, e *entry, i int) error {
	s := &e.segments[i]
	path := findInode(s.path, s.inode)
	if info, err := statPath(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.regular {
		return nil
	}
	out, err := d.files.open(path)
	if err != nil {
		return err
	}
	if err := w.lock(ctx, out.file); err != nil {
		return err
	}
	defer unlockFile(out.file)
	d.files.markDirty(out) // its writer may never have synced it

	data := s.data[s.done:]
	ours, err := matchingBytes(out.file, s.start, data)
	if err != nil && (e.change != nil || !out.writeOnly) {
		return err
	}
	keep := ours
	if ours < len(data) {
		if keep = 0; e.change != nil {
			keep = bytes.LastIndexByte(data[:ours], '\n') + 1
		}
	}
	if keep < ours && out.cut(s.start+int64(keep), s.start+int64(ours)) {
		log.Warn("removed the end of an interrupted write", "file", path, "position", s.start+int64(keep), "bytes", ours-keep)
	}
	s.start += int64(keep)
	s.done += int64(keep)
	return nil
}

// findInode returns path, or the new name of a file that was rotated away from
// it within its folder.
func findInode(path string, inode uint64) string {
	if info, err := statPath(path); inode == 0 || err == nil && info.inode == inode {
		return path
	}
	folder := filepath.Dir(path)
	entries, _ := os.ReadDir(folder) // unreadable is as good as gone
	for _, entry := range entries {
		other := filepath.Join(folder, entry.Name())
		if !entry.Type().IsRegular() {
			continue
		}
		if info, err := statPath(other); err == nil && info.inode == inode {
			return other
		}
	}
	return path
}

// matchingBytes returns how many of data's first bytes are in f at a position.
func matchingBytes(f *os.File, position int64, data []byte) (int, error) {
	found := make([]byte, len(data))
	n, err := f.ReadAt(found, position)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	same := 0
	for same < n && found[same] == data[same] {
		same++
	}
	return same, nil
}
