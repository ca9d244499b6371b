package harness

import (
	"os"
	"path/filepath"
	"syscall"
)

// ReleasedCommits are those that users may upgrade from, the oldest first. Add one at each release.
var ReleasedCommits = []string{
	"099d4e16abffe946a1ade506b7dcf20cdd8a3f91",
}

// Release is a released commit's source, and the programs built from it.
type Release struct {
	Source  string
	Program string
	Plugins string // a folder with the example plugin
}

// BuildRelease builds a commit once, in a folder that later runs find again.
func BuildRelease(t T, commit string) Release {
	dir := filepath.Join(ToolsDir(t), "releases", commit)
	r := Release{Source: filepath.Join(dir, "source"), Program: filepath.Join(dir, "sinkworker"), Plugins: dir}
	Check(t, os.MkdirAll(r.Source, 0o755))

	lock, err := os.Open(dir) // other tests and other runs share the folder
	Check(t, err)
	defer lock.Close()
	Check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	built := filepath.Join(dir, ".built")
	if _, err := os.Stat(built); err == nil {
		return r
	}
	archive := filepath.Join(t.TempDir(), "source.tar")
	git := StartProcess(t, "git", "git", "-C", Root(t), "archive", "--output", archive, commit)
	if git.Wait() != 0 {
		t.Fatalf("can't read the release %s from the git history; a shallow clone needs \"git fetch --unshallow\"", commit)
	}
	StartProcess(t, "tar", "tar", "-xf", archive, "-C", r.Source).Output()
	Go(t, r.Source, "build", "-buildvcs=false", "-o", dir+"/", "./cmd/sinkworker", "./examples/sinkworker-plugin-csv")
	Check(t, os.WriteFile(built, nil, 0o644))
	return r
}
