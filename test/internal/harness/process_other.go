//go:build !linux

package harness

import "syscall"

// dieWithParent has no equivalent here, so a test that panics leaves its processes behind.
func dieWithParent(*syscall.SysProcAttr) {}
