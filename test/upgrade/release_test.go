//go:build servers

// Package upgrade tests that today's program goes on where an earlier release left off, and that what users built on
// that release still works.
package upgrade

import (
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type release harness.Release

func forEachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Parallel()
	for _, commit := range harness.ReleasedCommits {
		t.Run(commit[:7], func(t *testing.T) {
			t.Parallel()
			test(t, release(harness.BuildRelease(t, commit)))
		})
	}
}
