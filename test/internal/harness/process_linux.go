package harness

import "syscall"

// dieWithParent covers the ends that skip clean-up, such as a panic or a test's timeout.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
