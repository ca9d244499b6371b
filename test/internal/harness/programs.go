package harness

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
		Go(t, Root(t), "build", "-o", path, pkg)
		return path
	}))
	return build.(func(T) string)(t)
}

// OutsideModule makes a module of the sources that depends on this repository, as a user's would, and returns its folder.
func OutsideModule(t T, sources fs.FS) string {
	t.Helper()
	const module = "github.com/sinkworker/sinkworker"
	dir, root := t.TempDir(), Root(t)
	Check(t, os.CopyFS(dir, sources))

	// It starts from our requirements, so that a build needs no network.
	goMod, err := os.ReadFile(filepath.Join(root, "go.mod"))
	Check(t, err)
	goMod = bytes.Replace(goMod, []byte("module "+module), []byte("module example.com/outside"), 1)
	goMod = fmt.Appendf(goMod, "\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, root)
	Check(t, os.WriteFile(filepath.Join(dir, "go.mod"), goMod, 0o600))
	goSum, err := os.ReadFile(filepath.Join(root, "go.sum"))
	Check(t, err)
	Check(t, os.WriteFile(filepath.Join(dir, "go.sum"), goSum, 0o600))
	return dir
}

// Go runs the go command in a module's folder, for as long as it takes, and returns its output.
func Go(t T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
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
