package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// patience is how long a lock or a stream may keep a batch waiting before that
	// counts as an outage.
	patience = 30 * time.Second

	// topicPatience takes its place for the lock of one topic's file, since the
	// other topics wait too.
	topicPatience = time.Second
)

var (
	errLockHeld = errors.New("another process holds its lock")
	errHurried  = errors.New("the task can't wait any longer")
)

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

func lockFile(ctx context.Context, f *os.File) error { return waitFor(patience, nil).lock(ctx, f) }

// wait is how long to wait for locks. The zero value tries each once.
type wait struct {
	until time.Time
	hurry <-chan struct{}
}

func waitFor(d time.Duration, hurry <-chan struct{}) wait { return wait{time.Now().Add(d), hurry} }

// lock polls, because a blocking flock can't be cancelled.
func (w wait) lock(ctx context.Context, f *os.File) error {
	for start := time.Now(); ; {
		err := tryLock(f)
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR):
		case time.Now().After(w.until):
			err = errLockHeld
		default:
			select {
			case <-time.After(100*time.Microsecond + min(time.Since(start)/100, 20*time.Millisecond)):
				continue
			case <-w.hurry:
				err = errHurried
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return &fs.PathError{Op: "lock", Path: f.Name(), Err: err}
	}
}
