package broker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// formatVersion covers the whole data folder: kfake's files and ours. In version 1,
// kfake wrote the segments, in its own folder of partitions.
const formatVersion = 2

const (
	lockFile   = ".lock"
	formatFile = "sinkworker-broker.json"
	logsFolder = "logs"

	// These are kfake's.
	enginePartitions = "partitions"
	groupsFile       = "groups.log"
	producersFile    = "pids.log"
)

// dataDir is the broker's folder, locked against other processes.
type dataDir struct {
	path string
	lock *os.File
	sync sharedSync
}

func openDataDir(path string) (*dataDir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	d := &dataDir{path: path}
	if err := d.checkOwner(); err != nil { // before the lock, to leave no file in another's folder
		return nil, err
	}
	var err error
	if d.lock, err = disk.Lock(d.file(lockFile)); errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("%s is in use by another sinkworker; stop it, or give this one its own state.dir", path)
	} else if err != nil {
		return nil, err
	}
	if err := d.checkFormat(); err != nil {
		return nil, errors.Join(err, d.unlock())
	}
	return d, nil
}

func (d *dataDir) unlock() error { return d.lock.Close() }

func (d *dataDir) file(name string) string { return filepath.Join(d.path, name) }

// checkOwner refuses a folder with somebody else's files, such as Apache Kafka's.
func (d *dataDir) checkOwner() error {
	entries, err := os.ReadDir(d.path)
	if err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == formatFile }) {
		return err
	}
	for _, e := range entries {
		if name := e.Name(); !strings.HasPrefix(name, ".") && name != "lost+found" && name != formatFile+disk.TempSuffix {
			return fmt.Errorf("%s holds %s and no %s, so it is not the embedded broker's directory; name an empty one", d.path, name, formatFile)
		}
	}
	return nil
}

func (d *dataDir) checkFormat() error {
	var format struct {
		Version int `json:"version"`
	}
	switch err := disk.ReadJSON(d.file(formatFile), &format); {
	case errors.Is(err, fs.ErrNotExist):
		_ = os.Chmod(d.path, 0o700) // kfake's files are world-readable; a mounted volume may not be ours to change
	case err != nil:
		return err
	case format.Version == formatVersion:
		return nil
	case format.Version == 1:
		if err := os.Rename(d.file(enginePartitions), d.file(logsFolder)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	default:
		return fmt.Errorf("%s has format version %d, and this sinkworker reads version %d", d.path, format.Version, formatVersion)
	}
	if err := errors.Join(disk.SyncFolder(d.path), disk.SyncFolder(filepath.Dir(d.path))); err != nil {
		return err
	}
	format.Version = formatVersion
	return disk.WriteJSON(d.file(formatFile), format)
}

// partitionDir is where a partition's log is. Valid topic names need no escaping.
func (d *dataDir) partitionDir(tp topicPartition) string {
	return filepath.Join(d.path, logsFolder, fmt.Sprintf("%s-%d", tp.topic, tp.partition))
}

// syncState makes durable what kfake has written. It syncs neither its logs nor the files that it renames into the folder.
func (d *dataDir) syncState() error {
	return d.sync.do(func() error {
		for _, name := range []string{groupsFile, producersFile} {
			if err := syncStateLog(d.file(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return disk.SyncFolder(d.path)
	})
}

// kfake rewrites a state log, when it is large and at a stop, and renames the new
// file over the old without a sync. So the last file that was synced has a second
// name, under which it outlives a power failure that leaves the new one empty.
const syncedSuffix = ".synced"

func syncStateLog(path string) error {
	current, err := os.Stat(path)
	if err != nil {
		return err
	}
	synced := path + syncedSuffix
	if known, err := os.Stat(synced); err == nil && os.SameFile(current, known) {
		return disk.SyncFile(synced)
	}
	next := synced + disk.TempSuffix
	if os.RemoveAll(next) != nil || os.Link(path, next) != nil { // not every file system has links
		return cmp.Or(disk.SyncFile(path), os.RemoveAll(synced))
	}
	if err := disk.SyncFile(next); err != nil {
		return err
	}
	return os.Rename(next, synced)
}

// restoreSynced goes back to the last file that was synced, which has all that was acknowledged.
func restoreSynced(path string) error {
	if err := os.Rename(path+syncedSuffix, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(path + syncedSuffix) // a rename does nothing if both name one file
}

// sharedSync lets the requests that wait for one sync share the next.
type sharedSync struct {
	begun    atomic.Int64
	mu       sync.Mutex
	finished int64
}

// do returns once a call of flush that began after this one has succeeded.
func (s *sharedSync) do(flush func() error) error {
	before := s.begun.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished > before {
		return nil
	}
	round := s.begun.Add(1)
	if err := flush(); err != nil {
		return fmt.Errorf("sync the data directory: %w", err)
	}
	s.finished = round
	return nil
}
