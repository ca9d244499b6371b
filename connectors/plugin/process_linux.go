package plugin

import (
	"runtime"
	"syscall"
)

// processAttributes puts a plugin in a group of its own, out of reach of Ctrl-C,
// and has the kernel kill it when the worker dies, even if it is frozen.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// pinThread keeps the calling goroutine's thread for it, since the kernel takes
// the end of the thread that started a plugin for the end of the worker.
func pinThread() { runtime.LockOSThread() }
