package file

import "golang.org/x/sys/unix"

// swap is one step, since a sink at work would create a missing folder anew.
func swap(a, b string) error { return unix.RenamexNp(a, b, unix.RENAME_SWAP) }
