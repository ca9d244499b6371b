package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// journal holds the last batch, so that its bytes can be recognised after a
// crash. It is overwritten in place. While it is not held, writes to it do nothing.
type journal struct {
	path    string
	file    *os.File
	id      fileID
	held    bool
	durable bool // its folder has been synced
	head    []byte
}

// lock opens the journal if need be, and waits for its lock.
func (j *journal) lock(ctx context.Context, w wait, files *fileSet) error {
	for ctx.Err() == nil {
		if j.file == nil {
			// Only its owner may read it, since it holds records.
			f, info, err := files.create(j.path, os.O_RDWR|unix.O_NOFOLLOW, 0o600)
			if err != nil {
				return err
			}
			j.file, j.id, j.durable = f, info.fileID, false
		}
		if err := w.lock(ctx, j.file); err != nil {
			return err
		}
		if j.held = j.isCurrent(); j.held {
			return nil
		}
		if err := j.close(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// isCurrent reports whether the open file still has the journal's name.
func (j *journal) isCurrent() bool {
	info, err := statPath(j.path)
	return err == nil && info.fileID == j.id
}

func (j *journal) unlock() {
	j.held = false
	unlockFile(j.file)
}

// pending reports whether the journal holds a batch that is not finished.
func (j *journal) pending() (bool, error) {
	var start [stateAt + 1]byte
	n, err := j.file.ReadAt(start[:], 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return false, err
	case n < len(start) || start == [len(start)]byte{}:
		return false, nil // no head was ever written
	case !bytes.HasPrefix(start[:], []byte(journalMagic)):
		return false, fmt.Errorf("%s is not a journal of version 1: if a newer sinkworker wrote it, use that", j.path)
	}
	return start[stateAt] == statePending, nil
}

func (j *journal) read(t template) (*entry, error) {
	info, err := statFile(j.file)
	if err != nil {
		return nil, err
	}
	b := make([]byte, info.size)
	if _, err := j.file.ReadAt(b, 0); err != nil {
		return nil, err
	}
	return parseEntry(b, t)
}

// write stores a batch: the head last, so that it never speaks of missing bytes.
func (j *journal) write(e *entry) error {
	j.head = e.appendHead(j.head[:0])
	if _, err := j.file.WriteAt(e.data, int64(len(j.head))); err != nil {
		return err
	}
	return j.writeAt(j.head, 0, e.change != nil)
}

// place stores a segment's new placement.
func (j *journal) place(e *entry, i int) error {
	return j.writeAt(e.segments[i].appendTo(j.head[:0]), headerSize+int64(i)*placementSize, e.change != nil)
}

// settle marks the batch as finished. It need not be durable: recovering a
// finished batch changes nothing.
func (j *journal) settle() error { return j.writeAt([]byte{stateSettled}, stateAt, false) }

func (j *journal) writeAt(b []byte, position int64, sync bool) error {
	if !j.held {
		return nil
	}
	if _, err := j.file.WriteAt(b, position); err != nil || !sync {
		return err
	}
	return j.sync()
}

func (j *journal) sync() error {
	if err := syncData(j.file); err != nil || j.durable {
		return err
	}
	err := disk.SyncFolder(filepath.Dir(j.path))
	j.durable = err == nil
	return err
}

// removeIfSettled leaves no copy of records behind after a clean stop. Others
// who use the journal notice, and make a new one.
func (j *journal) removeIfSettled() {
	if j.file == nil || tryLock(j.file) != nil || !j.isCurrent() {
		return
	}
	if pending, err := j.pending(); err == nil && !pending {
		_ = os.Remove(j.path) // it does no harm if it stays
	}
}

func (j *journal) close() error {
	f := j.file
	if j.file = nil; f == nil {
		return nil
	}
	return f.Close()
}
