package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

const (
	stateFile        = "connectors.json"
	stateFileVersion = 1
)

// fileStore keeps a standalone worker's config log as one file.
type fileStore struct {
	memoryStore
	path string
	lock *os.File

	// unusable is why the folder is not ours. Connectors from files still run.
	unusable error

	mu      sync.Mutex
	entries map[string]json.RawMessage
}

type storedEntries struct {
	Version int                        `json:"version"`
	Entries map[string]json.RawMessage `json:"entries"`
}

// openFileStore fails only if there are connectors that it can't read.
func openFileStore(dir string, apply memoryStore) (*fileStore, error) {
	s := &fileStore{memoryStore: apply, path: filepath.Join(dir, stateFile), entries: map[string]json.RawMessage{}}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		s.lock, err = disk.Lock(s.path + ".lock")
	}
	if errors.Is(err, disk.ErrLocked) {
		s.unusable = fmt.Errorf("state.dir: the connectors in %s belong to another running worker: give this one a directory of its own", dir)
		return s, nil
	}
	if err != nil {
		s.unusable = fmt.Errorf("state.dir: %w", err)
	}
	if err := s.load(); err != nil {
		s.close()
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	return s, nil
}

func (s *fileStore) load() error {
	text, err := os.ReadFile(s.path)
	if _, statErr := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) || statErr != nil && s.unusable != nil {
		return nil
	}
	if err != nil {
		return err
	}
	var stored storedEntries
	if err := json.Unmarshal(text, &stored); err != nil {
		return fmt.Errorf("it is damaged, so restore or remove it: %w", err)
	}
	if stored.Version != stateFileVersion {
		return fmt.Errorf("it has format version %d, and this release reads version %d", stored.Version, stateFileVersion)
	}
	maps.Copy(s.entries, stored.Entries)
	var all []entry
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		all = append(all, entry{key, s.entries[key]})
	}
	s.memoryStore(all...)
	return nil
}

func (s *fileStore) put(_ context.Context, entries ...entry) error {
	if s.unusable != nil {
		return s.unusable
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := maps.Clone(s.entries)
	for _, e := range entries {
		if next[e.key] = e.value; e.value == nil {
			delete(next, e.key)
		}
	}
	text, err := json.MarshalIndent(storedEntries{stateFileVersion, next}, "", "  ")
	if err == nil {
		err = disk.Replace(s.path, append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("state.dir: %w", err)
	}
	s.entries = next
	s.memoryStore(entries...)
	return nil
}

func (s *fileStore) close() {
	if s.lock != nil {
		_ = s.lock.Close() // it holds only the lock
	}
}
