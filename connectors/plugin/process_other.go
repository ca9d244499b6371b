//go:build !linux

package plugin

import "syscall"

// processAttributes puts a plugin in a group of its own, out of reach of Ctrl-C.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func pinThread() {}
