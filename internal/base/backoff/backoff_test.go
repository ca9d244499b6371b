package backoff

import (
	"testing"
	"time"
)

func TestWaitsDoubleUpToTheLongest(t *testing.T) {
	policy := Policy{First: time.Second, Longest: 5 * time.Second}
	for failures, seconds := range map[int]int{1: 1, 2: 2, 3: 4, 4: 5, 1 << 30: 5} {
		if got, full := policy.After(failures), time.Duration(seconds)*time.Second; got > full || got < full*3/4 {
			t.Errorf("after %d failures: %v, want a little under %v", failures, got, full)
		}
	}
	if got := (Policy{}).After(3); got != 0 {
		t.Errorf("the zero policy waits %v", got)
	}
}
