package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// patience is how long a lock or a stream may keep a batch waiting before that
// counts as an outage.
const patience = 30 * time.Second

var errLockHeld = errors.New("another process holds its lock")

// fileID tells a file from a later one of the same name, while it is open.
type fileID struct{ device, inode uint64 }

type fileInfo struct {
	fileID
	size            int64
	regular, folder bool
}

func statPath(path string) (fileInfo, error) { return describe(os.Stat(path)) }
func statFile(f *os.File) (fileInfo, error)  { return describe(f.Stat()) }

func describe(info fs.FileInfo, err error) (fileInfo, error) {
	if err != nil {
		return fileInfo{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	id := fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is an int32 on macOS
	return fileInfo{id, info.Size(), info.Mode().IsRegular(), info.IsDir()}, nil
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// isDenied reports whether err says that we may not write there at all.
func isDenied(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS)
}

func flock(f *os.File, how int) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if closed := conn.Control(func(fd uintptr) { err = unix.Flock(int(fd), how) }); closed != nil {
		return closed
	}
	return err
}

func tryLock(f *os.File) error { return flock(f, unix.LOCK_EX|unix.LOCK_NB) }

// unlockFile can fail only for a file that is closed, and so unlocked.
func unlockFile(f *os.File) { _ = flock(f, unix.LOCK_UN) }

// lockFile polls, because a blocking flock can't be cancelled.
func lockFile(ctx context.Context, f *os.File) error {
	start := time.Now()
	for {
		switch err := tryLock(f); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: "lock", Path: f.Name(), Err: err}
		case ctx.Err() != nil:
			return &fs.PathError{Op: "lock", Path: f.Name(), Err: ctx.Err()}
		case time.Since(start) > patience:
			return fmt.Errorf("%s: %w, and has for %v", f.Name(), errLockHeld, patience)
		}
		time.Sleep(100*time.Microsecond + min(time.Since(start)/100, 20*time.Millisecond))
	}
}

// syncFolder makes the names in a folder durable, where that can be asked for.
func syncFolder(path string) error {
	f, err := os.Open(path)
	if err == nil {
		err = errors.Join(f.Sync(), f.Close())
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
