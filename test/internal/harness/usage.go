package harness

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// RSS returns the resident memory of a running process in bytes. Like PeakRSS and CPU, it needs Linux.
func (p *Process) RSS() int64 { return p.statusBytes(p.PID(), "VmRSS:") }

// PeakRSS returns the most resident memory that a running process has had, in bytes.
func (p *Process) PeakRSS() int64 { return p.statusBytes(p.PID(), "VmHWM:") }

func (p *Process) statusBytes(pid int, field string) (kilobytes int64) {
	p.t.Helper()
	_, value, _ := strings.Cut(p.read(fmt.Sprintf("/proc/%d/status", pid)), field)
	_, err := fmt.Sscan(value, &kilobytes)
	Check(p.t, err)
	return kilobytes << 10
}

// CPU returns the user and system time that a running process has used, in steps of 10 ms.
func (p *Process) CPU() time.Duration { return p.cpuOf(p.PID()) }

// WithChildren returns the sums of CPU and of PeakRSS over a process and its running children, such as plugins.
func (p *Process) WithChildren() (cpu time.Duration, peakRSS int64) {
	p.t.Helper()
	cpu, peakRSS = p.CPU(), p.PeakRSS()
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // the process may have ended
		if afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(afterName) > 1 && afterName[1] == strconv.Itoa(p.PID()) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			cpu, peakRSS = cpu+p.cpuOf(pid), peakRSS+p.statusBytes(pid, "VmHWM:")
		}
	}
	return cpu, peakRSS
}

func (p *Process) cpuOf(pid int) time.Duration {
	p.t.Helper()
	stat := p.read(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	var user, system int64
	_, err := fmt.Sscan(afterName[11]+" "+afterName[12], &user, &system)
	Check(p.t, err)
	return time.Duration(user+system) * 10 * time.Millisecond
}
