package cli

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseProgramPages takes the program's own file out of the process's resident
// memory. Initialising the libraries of every sink has mapped half of it, and
// the pages that are needed again come back from the page cache.
func releaseProgramPages() {
	program, err := os.Executable()
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/smaps") // without it, the pages stay
	for _, r := range unchangedRanges(string(mappings), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, r.from, r.to-r.from, unix.MADV_DONTNEED)
	}
}

type addressRange struct{ from, to uintptr }

// unchangedRanges returns where a file is mapped read-only and just as it is on
// disk. What a loader has relocated, or a debugger has patched, is anonymous.
func unchangedRanges(smaps, path string) (ranges []addressRange) {
	var current addressRange
	var readOnly bool
	for line := range strings.Lines(smaps) {
		var next addressRange
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &next.from, &next.to, &access); err == nil {
			current, readOnly = next, !strings.Contains(access, "w") && strings.HasSuffix(line, " "+path+"\n")
		} else if readOnly && strings.HasPrefix(line, "Anonymous:") && strings.HasSuffix(line, " 0 kB\n") {
			ranges = append(ranges, current)
		}
	}
	return ranges
}
