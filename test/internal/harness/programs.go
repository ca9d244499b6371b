package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Root returns the repository's top folder.
func Root(t T) string {
	t.Helper()
	dir, err := os.Getwd()
	Check(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test", "java", "pom.xml")); err == nil {
			return dir
		}
	}
	t.Fatalf("run this inside the repository")
	return ""
}

// Binary returns the path of sinkworker: $SINKWORKER_BIN, or one built for this run.
func Binary(t T) string {
	t.Helper()
	if path := os.Getenv("SINKWORKER_BIN"); path != "" {
		return path
	}
	return Build(t, "./cmd/sinkworker")
}

var builds sync.Map

// Build compiles a main package, named from the repository's top, once per run and returns the program's path.
func Build(t T, pkg string) string {
	t.Helper()
	build, _ := builds.LoadOrStore(pkg, Shared(func(t T) string {
		path := filepath.Join(t.TempDir(), filepath.Base(pkg))
		cmd := exec.Command("go", "build", "-o", path, pkg)
		cmd.Dir, cmd.Env = Root(t), append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("build %s: %v\n%s", pkg, err, output)
		}
		return path
	}))
	return build.(func(T) string)(t)
}

// ToolsDir returns the folder in which .ci/install puts conda prefixes and virtual environments: $SINKWORKER_TOOLS,
// or sinkworker/tools in the user's cache folder.
func ToolsDir(t T) string {
	t.Helper()
	if dir := os.Getenv("SINKWORKER_TOOLS"); dir != "" {
		return dir
	}
	cache, err := os.UserCacheDir()
	Check(t, err)
	return filepath.Join(cache, "sinkworker", "tools")
}

// Program finds a program in the given folders, which may be globs, then on PATH, then in ToolsDir/*/bin.
// It fails the test if there is none.
func Program(t T, name string, dirs ...string) string {
	t.Helper()
	find := func(dir string) string {
		if matches, _ := filepath.Glob(filepath.Join(dir, name)); len(matches) > 0 {
			return matches[len(matches)-1] // of versioned folders, the newest
		}
		return ""
	}
	for _, dir := range dirs {
		if path := find(dir); path != "" {
			return path
		}
	}
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	path := find(filepath.Join(ToolsDir(t), "*", "bin"))
	if path == "" {
		t.Fatalf("%s is not installed; .ci/install installs what the tests need", name)
	}
	return path
}
