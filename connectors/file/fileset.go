package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

const (
	maxOpenFiles = 128

	// Above this many files and folders, syncing their whole file system at once
	// is cheaper, though it waits for other programs' writes too.
	maxSingleSyncs = 8
)

// fileSet keeps a bounded number of outputs open, and knows what must be synced.
type fileSet struct {
	outputs map[string]*output

	dirty        map[*output]struct{}
	dirtyFolders map[string]uint64 // with their devices
	// dirtyVolumes has an open file on each device that must be synced as a
	// whole, because a file on it was closed before it was synced.
	dirtyVolumes map[uint64]*os.File

	syncFailures  int
	lastSyncError error
}

// open returns the output that path names now, which is another one after the
// file was rotated away or deleted. It is valid until the next call.
func (s *fileSet) open(path string) (*output, error) {
	if out := s.outputs[path]; out != nil {
		if path == stdoutPath {
			return out, nil
		}
		if info, err := statPath(path); err == nil && info.fileID == out.fileID && !out.stream.lostReader() {
			return out, nil
		}
		s.release(path)
	}
	for other := range s.outputs {
		if len(s.outputs) < maxOpenFiles {
			break
		}
		s.release(other) // at random, which beats the oldest when topics come round in turn
	}

	out, err := s.openOutput(path)
	if err != nil {
		return nil, err
	}
	if s.outputs == nil {
		s.outputs, s.dirty, s.dirtyVolumes = map[string]*output{}, map[*output]struct{}{}, map[uint64]*os.File{}
	}
	s.outputs[path] = out
	return out, nil
}

func (s *fileSet) openOutput(path string) (*output, error) {
	if err := checkTarget(path); err != nil {
		return nil, err
	}
	if isStream(path) {
		return openStream(path)
	}
	f, info, err := s.create(path, os.O_RDWR|os.O_APPEND, 0o666)
	writeOnly := errors.Is(err, fs.ErrPermission)
	if writeOnly {
		f, info, err = s.create(path, os.O_WRONLY|os.O_APPEND, 0o666)
	}
	if err != nil {
		return nil, err
	}
	return &output{fileID: info.fileID, file: f, writeOnly: writeOnly, writtenBack: info.size}, nil
}

// create opens a file, and makes it and its folders if they are missing.
func (s *fileSet) create(path string, flag int, perm fs.FileMode) (*os.File, fileInfo, error) {
	// Its folder is synced in any case: whoever made the file may have crashed.
	folders := []string{filepath.Dir(path)}
	f, err := os.OpenFile(path, flag|os.O_CREATE, perm)
	if errors.Is(err, fs.ErrNotExist) {
		for folder := folders[0]; isMissing(folder); folder = filepath.Dir(folder) {
			folders = append(folders, filepath.Dir(folder))
		}
		if err = os.MkdirAll(folders[0], 0o777); err == nil {
			f, err = os.OpenFile(path, flag|os.O_CREATE, perm)
		}
	}
	if err != nil {
		return nil, fileInfo{}, err
	}
	info, err := statFile(f)
	if err != nil {
		return nil, fileInfo{}, errors.Join(err, f.Close())
	}
	if s.dirtyFolders == nil {
		s.dirtyFolders = make(map[string]uint64)
	}
	for _, folder := range folders {
		s.dirtyFolders[folder] = info.device
	}
	return f, info, nil
}

func (s *fileSet) markDirty(out *output) {
	if out.stream == nil || out.stream.regular {
		s.dirty[out] = struct{}{}
	}
}

// release closes an output, and sees to it that its writes are still synced.
func (s *fileSet) release(path string) {
	out := s.outputs[path]
	_, dirty := s.dirty[out]
	delete(s.outputs, path)
	delete(s.dirty, out)
	switch {
	case !dirty:
	case !canSyncVolume(out.file):
		s.note(out.file.Sync())
	case s.dirtyVolumes[out.device] == nil:
		s.dirtyVolumes[out.device] = out.file
		return
	}
	s.note(out.file.Close())
}

// note counts a failure after which earlier writes may be lost, even if a later
// sync succeeds.
func (s *fileSet) note(err error) {
	if err != nil {
		s.syncFailures++
		s.lastSyncError = err
	}
}

// sync makes the appends and the new names durable.
func (s *fileSet) sync() error {
	failures := s.syncFailures
	synced := make(map[uint64]bool)
	for device, f := range s.dirtyVolumes {
		s.note(errors.Join(syncVolume(f), f.Close()))
		synced[device] = true
	}
	many := len(s.dirty)+len(s.dirtyFolders) > maxSingleSyncs
	for out := range s.dirty {
		switch {
		case synced[out.device]:
		case many && canSyncVolume(out.file):
			s.note(syncVolume(out.file))
			synced[out.device] = true
		default:
			s.note(out.file.Sync())
		}
	}
	clear(s.dirtyVolumes)
	clear(s.dirty)
	for folder, device := range s.dirtyFolders {
		if !synced[device] {
			if err := disk.SyncFolder(folder); err != nil {
				return err
			}
		}
		delete(s.dirtyFolders, folder)
	}
	if s.syncFailures != failures {
		return s.lastSyncError
	}
	return nil
}

func (s *fileSet) close() error {
	var errs []error
	for _, out := range s.outputs {
		errs = append(errs, out.file.Close())
	}
	for _, f := range s.dirtyVolumes {
		errs = append(errs, f.Close())
	}
	*s = fileSet{}
	return errors.Join(errs...)
}
