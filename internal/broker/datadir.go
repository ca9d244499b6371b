package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// formatVersion covers the whole data folder: kfake's files and ours.
const formatVersion = 1

const (
	lockFile   = ".lock"
	formatFile = "sinkworker-broker.json"
)

// dataDir is the broker's folder, locked against other processes.
type dataDir struct {
	path string
	lock *os.File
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
			return fmt.Errorf("%s holds %s and no %s, so it is not the embedded broker's folder; name an empty one", d.path, name, formatFile)
		}
	}
	return nil
}

func (d *dataDir) checkFormat() error {
	var format struct {
		Version int `json:"version"`
	}
	switch err := readJSON(d.file(formatFile), &format); {
	case errors.Is(err, fs.ErrNotExist):
		_ = os.Chmod(d.path, 0o700) // kfake's files are world-readable; a mounted volume may not be ours to change
		format.Version = formatVersion
		return writeJSON(d.file(formatFile), format)
	case err != nil:
		return err
	case format.Version != formatVersion:
		return fmt.Errorf("%s has format version %d, and this sinkworker reads version %d", d.path, format.Version, formatVersion)
	}
	return nil
}

// partitionDir is where kfake keeps a partition. Valid topic names need no escaping.
func (d *dataDir) partitionDir(tp topicPartition) string {
	return filepath.Join(d.path, "partitions", fmt.Sprintf("%s-%d", tp.topic, tp.partition))
}

// A segment is one file of a partition's batches, named for its first offset.
type segment struct{ base, size int64 }

func (s segment) file() string { return strconv.FormatInt(s.base, 10) + ".dat" }

// segments lists the segments in dir that hold anything, oldest first.
func segments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var all []segment
	for _, e := range entries {
		name, isSegment := strings.CutSuffix(e.Name(), ".dat")
		base, err := strconv.ParseInt(name, 10, 64)
		if !isSegment || err != nil {
			continue
		}
		info, err := e.Info()
		if err != nil {
			return nil, err
		}
		if info.Size() > 0 {
			all = append(all, segment{base, info.Size()})
		}
	}
	slices.SortFunc(all, func(a, b segment) int { return int(a.base - b.base) })
	return all, nil
}

func readJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func writeJSON(path string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return disk.Replace(path, data)
}
