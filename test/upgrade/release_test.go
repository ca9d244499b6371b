//go:build servers

// Package upgrade tests that today's program goes on where an earlier release left off, and that what users built on
// that release still works.
package upgrade

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// releasedCommits are those that users may upgrade from. Add one at each release.
var releasedCommits = []string{
	"099d4e16abffe946a1ade506b7dcf20cdd8a3f91",
}

func TestMain(m *testing.M) { harness.Main(m) }

// release is a released commit's source, and the programs built from it.
type release struct {
	source  string
	program string
	plugins string // a folder with the example plugin
}

func forEachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Parallel()
	for _, commit := range releasedCommits {
		t.Run(commit[:7], func(t *testing.T) {
			t.Parallel()
			test(t, buildRelease(t, commit))
		})
	}
}

// buildRelease builds a commit once, in a folder that later runs find again.
func buildRelease(t *testing.T, commit string) release {
	dir := filepath.Join(harness.ToolsDir(t), "releases", commit)
	r := release{source: filepath.Join(dir, "source"), program: filepath.Join(dir, "sinkworker"), plugins: dir}
	harness.Check(t, os.MkdirAll(r.source, 0o755))

	lock, err := os.Open(dir) // other tests and other runs share the folder
	harness.Check(t, err)
	defer lock.Close()
	harness.Check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	built := filepath.Join(dir, ".built")
	if _, err := os.Stat(built); err == nil {
		return r
	}
	archive := filepath.Join(t.TempDir(), "source.tar")
	git := harness.StartProcess(t, "git", "git", "-C", harness.Root(t), "archive", "--output", archive, commit)
	if git.Wait() != 0 {
		t.Fatalf("can't read the release %s from the git history; a shallow clone needs \"git fetch --unshallow\"", commit)
	}
	harness.StartProcess(t, "tar", "tar", "-xf", archive, "-C", r.source).Output()
	harness.Go(t, r.source, "build", "-buildvcs=false", "-o", dir+"/", "./cmd/sinkworker", "./examples/sinkworker-plugin-csv")
	harness.Check(t, os.WriteFile(built, nil, 0o644))
	return r
}
