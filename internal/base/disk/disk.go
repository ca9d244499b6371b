// Package disk locks and replaces small files of state.
package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// TempSuffix ends the name of a file that [Replace] has not yet put in place.
// The embedded broker's kfake removes such files when it starts.
const TempSuffix = ".tmp"

// ErrLocked says that another process holds a lock.
var ErrLocked = errors.New("another process holds the lock")

// Lock creates and locks a file, without waiting. The lock lasts until the file
// is closed or the process ends.
func Lock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return f, nil
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
}

// Replace writes a file that only its owner can read. A crash leaves the old
// content or the new, and after a nil error the new.
func Replace(path string, data []byte) error {
	f, err := os.OpenFile(path+TempSuffix, os.O_CREATE|os.O_TRUNC|os.O_WRONLY|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// ReadJSON decodes a file that [WriteJSON] wrote.
func ReadJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// WriteJSON is [Replace] with a value's JSON.
func WriteJSON(path string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return Replace(path, data)
}

// SyncFile makes durable what has been written to a file, through whichever descriptor.
func SyncFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// SyncFolder makes the names in a folder durable, where that can be asked for.
// A folder that is gone has none.
func SyncFolder(path string) error {
	f, err := os.Open(path)
	if err == nil {
		err = errors.Join(f.Sync(), f.Close())
	}
	for _, harmless := range []error{fs.ErrPermission, fs.ErrNotExist, syscall.ENOTDIR, syscall.ELOOP, syscall.EINVAL, errors.ErrUnsupported} {
		if errors.Is(err, harmless) {
			return nil
		}
	}
	return err
}

// Version returns a text that changes when one of the files is changed,
// replaced, made or removed. It follows links.
func Version(paths ...string) string {
	var version []byte
	for _, path := range paths {
		version = fmt.Appendf(version, "%q", path)
		if info, err := os.Stat(path); err == nil {
			version = fmt.Appendln(version, info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
		}
	}
	return string(version)
}
