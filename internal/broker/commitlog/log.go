// Package commitlog stores one partition of the embedded broker in a folder.
//
// A log keeps no file open and no batch in memory. All that it knows of
// producers and transactions it learns from the batches, so a start after a
// crash is like any other. Readers see only what is on disk for good.
package commitlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// Log is a partition. An error that is a [*kerr.Error] is the client's to deal
// with, and any other is the disk's.
type Log struct {
	dir string

	// cleaning is held while records are removed, and guards marks. It is taken
	// before syncing, and that before mu.
	cleaning sync.Mutex
	marks    marks
	syncing  sync.Mutex

	mu       sync.Mutex
	segments []*segment
	start    int64
	durable  int64 // the high watermark
	end      int64
	sealed   bool  // the next batch begins a segment
	unnamed  bool  // the last segment's name may not be on disk
	broken   error // why the log takes no more batches
	writers  writers
	watchers map[chan<- struct{}]bool
}

// New returns an empty log, whose folder is made with the first batch. One that has a folder needs [Log.Load].
func New(dir string) *Log { return &Log{dir: dir} }

// Append writes a batch that has passed [Batch.Check], and returns its first
// offset. A batch that its producer sends again is not written again. Either is
// durable after [Log.Sync].
func (l *Log) Append(b Batch, segmentBytes int64) (offset int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset, repeated, err := l.writers.admit(b, l.end); repeated || err != nil {
		return offset, err
	}
	if n := len(l.segments); n > 0 && l.segments[n-1].size >= segmentBytes {
		l.sealed = true
	}
	offset = l.end
	return offset, l.write(b)
}

// EndTransaction writes the marker of a producer's open transaction, if it has one.
func (l *Log) EndTransaction(producer int64, commit bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	t, open := l.writers.open[producer]
	if !open {
		return nil
	}
	return l.write(newMarker(t, commit))
}

func (l *Log) write(b Batch) error {
	if l.broken != nil {
		return l.broken
	}
	if l.sealed || len(l.segments) == 0 {
		if err := l.roll(); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint64(b, uint64(l.end))
	binary.BigEndian.PutUint32(b[leaderEpochAt:], 0)
	last := l.segments[len(l.segments)-1]
	if err := last.write(b); err != nil {
		return err
	}
	last.grow(b)
	l.writers.note(b)
	l.end = b.end()
	return nil
}

// roll begins a segment. The one before is synced first, so that a power failure leaves no hole.
func (l *Log) roll() error {
	n := len(l.segments)
	if n > 0 && l.durable < l.end {
		if err := l.noteFailure(l.flush(l.segments[n-1].path, l.unnamed)); err != nil {
			return err
		}
	}
	if n == 0 || l.segments[n-1].base < l.end {
		next := newSegment(l.dir, l.end)
		if err := os.MkdirAll(l.dir, 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(next.path, nil, 0o600); err != nil {
			return err
		}
		l.segments, l.unnamed = append(l.segments, next), true
	}
	l.sealed = false
	return nil
}

// Sync makes the batch at an offset durable, and with it all that was written so
// far. Callers that wait for one fsync share the next.
func (l *Log) Sync(offset int64) error {
	l.syncing.Lock()
	defer l.syncing.Unlock()

	l.mu.Lock()
	end, unnamed, broken := l.end, l.unnamed, l.broken
	if offset < l.durable || l.durable == end {
		l.mu.Unlock()
		return nil
	}
	last := l.segments[len(l.segments)-1]
	l.mu.Unlock()
	if broken != nil {
		return broken
	}

	err := l.flush(last.path, unnamed)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err = errors.Join(l.noteFailure(err), l.broken); err != nil {
		return err
	}
	l.durable = end
	if last == l.segments[len(l.segments)-1] {
		l.unnamed = false
	}
	l.wake()
	return nil
}

// SyncAll makes all that was written so far durable.
func (l *Log) SyncAll() error {
	l.mu.Lock()
	last := l.end - 1
	l.mu.Unlock()
	return l.Sync(last)
}

// flushSlots bounds the descriptors and threads that wait for the disk.
var flushSlots = make(chan struct{}, 32)

func (l *Log) flush(path string, unnamed bool) error {
	flushSlots <- struct{}{}
	defer func() { <-flushSlots }()
	if err := disk.SyncFile(path); err != nil || !unnamed {
		return err
	}
	return errors.Join(disk.SyncFolder(l.dir), disk.SyncFolder(filepath.Dir(l.dir)))
}

// noteFailure ends all writing after a failed fsync. The system may have dropped
// the data, and would then let the next fsync succeed.
func (l *Log) noteFailure(err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok && failure.Op == "sync" {
		l.broken = fmt.Errorf("the partition takes no records until the worker restarts: %w", err)
	}
	return err
}

// Delete removes the folder, and fails all later reads and writes.
func (l *Log) Delete() error {
	l.cleaning.Lock()
	defer l.cleaning.Unlock()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken, l.segments, l.writers = errDeleted, nil, writers{}
	l.start, l.durable = l.end, l.end
	l.wake()
	return os.RemoveAll(l.dir)
}

var errDeleted error = kerr.UnknownTopicOrPartition

// Watch signals on a buffered channel when there is more to read, until [Log.Unwatch].
func (l *Log) Watch(changed chan<- struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watchers == nil {
		l.watchers = map[chan<- struct{}]bool{}
	}
	l.watchers[changed] = true
}

// Unwatch undoes [Log.Watch].
func (l *Log) Unwatch(changed chan<- struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.watchers, changed)
}

func (l *Log) wake() {
	for changed := range l.watchers {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
