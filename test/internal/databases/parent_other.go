//go:build !linux

package databases

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}
