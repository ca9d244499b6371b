package cli

import (
	"slices"
	"testing"
)

func TestOnlyPagesThatTheFileCanRestoreAreReleased(t *testing.T) {
	const smaps = `1000-2000 r-xp 00000000 fe:00 7    /opt/my apps/sinkworker
Rss:                   4 kB
Anonymous:             0 kB
2000-3000 r--p 00001000 fe:00 7    /opt/my apps/sinkworker
Anonymous:            40 kB
3000-4000 rw-p 00002000 fe:00 7    /opt/my apps/sinkworker
Anonymous:             0 kB
4000-5000 r--p 00000000 00:00 0
Anonymous:             0 kB
5000-6000 r--p 00000000 fe:00 8    /old/opt/my apps/sinkworker
Anonymous:             0 kB
`
	if got := unchangedRanges(smaps, "/opt/my apps/sinkworker"); !slices.Equal(got, []addressRange{{0x1000, 0x2000}}) {
		t.Errorf("got %x, want the code alone, and nothing relocated, writable or foreign", got)
	}
}
