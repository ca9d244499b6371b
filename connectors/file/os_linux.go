package file

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// canSyncVolume reports whether syncVolume does for f what fsync would. FUSE
// and 9P don't pass it on.
func canSyncVolume(f *os.File) bool {
	var volume unix.Statfs_t
	return unix.Fstatfs(int(f.Fd()), &volume) == nil &&
		volume.Type != unix.FUSE_SUPER_MAGIC && volume.Type != unix.V9FS_MAGIC
}

// syncVolume syncs the whole file system that f is on.
func syncVolume(f *os.File) error {
	if err := unix.Syncfs(int(f.Fd())); err != nil {
		return &fs.PathError{Op: "syncfs", Path: f.Name(), Err: err}
	}
	return nil
}

// syncData leaves out the file's times, so that overwriting in place waits neither for a second write nor for the file
// system's own journal, which other programs keep busy.
func syncData(f *os.File) error {
	if err := unix.Fdatasync(int(f.Fd())); err != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
	}
	return nil
}

// startWriteback is a hint: a write that fails is reported by the next sync.
func startWriteback(f *os.File, from, to int64) {
	_ = unix.SyncFileRange(int(f.Fd()), from, to-from, unix.SYNC_FILE_RANGE_WRITE)
}
