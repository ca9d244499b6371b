package file

import "golang.org/x/sys/unix"

// swap is one step, since a sink at work would create a missing folder anew.
func swap(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}
