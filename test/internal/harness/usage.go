package harness

import (
	"fmt"
	"strings"
	"time"
)

// RSS returns the resident memory of a running process in bytes. Like PeakRSS and CPU, it needs Linux.
func (p *Process) RSS() int64 { return p.statusBytes("VmRSS:") }

// PeakRSS returns the most resident memory that a running process has had, in bytes.
func (p *Process) PeakRSS() int64 { return p.statusBytes("VmHWM:") }

func (p *Process) statusBytes(field string) (kilobytes int64) {
	p.t.Helper()
	_, value, _ := strings.Cut(p.read(fmt.Sprintf("/proc/%d/status", p.PID())), field)
	_, err := fmt.Sscan(value, &kilobytes)
	Check(p.t, err)
	return kilobytes << 10
}

// CPU returns the user and system time that a running process has used, in steps of 10 ms.
func (p *Process) CPU() time.Duration {
	p.t.Helper()
	stat := p.read(fmt.Sprintf("/proc/%d/stat", p.PID()))
	afterName := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	var user, system int64
	_, err := fmt.Sscan(afterName[11]+" "+afterName[12], &user, &system)
	Check(p.t, err)
	return time.Duration(user+system) * 10 * time.Millisecond
}
