// Release builds sinkworker's archives and their checksums. Run it in a clone:
//
//	go run ./deploy/release [-version 1.2.3] [-targets linux/amd64,...] [-out dist]
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	module     = "github.com/sinkworker/sinkworker"
	hostTarget = runtime.GOOS + "/" + runtime.GOARCH
)

var allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

type release struct {
	version, out string
	targets      []string
	trimPath     bool

	root, scratch string
	commit        string
	committed     time.Time // stamps every file, so that one commit gives the same bytes
}

func main() {
	r, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(2)
	}
	if err := r.run(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func parseFlags() (*release, error) {
	r := new(release)
	flag.StringVar(&r.version, "version", "", "the version (default: the commit's tag, or else the development version)")
	flag.StringVar(&r.out, "out", "dist", "the `directory` for the archives")
	flag.BoolVar(&r.trimPath, "trimpath", true, "keep this machine's paths out of the programs; false is quicker, as it shares the cache of go build")
	targets := flag.String("targets", strings.Join(allTargets, ","), "the platforms to build for")
	if flag.Parse(); flag.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; -help lists the flags", flag.Arg(0))
	}
	for target := range strings.SplitSeq(*targets, ",") {
		if target = strings.TrimSpace(target); !slices.Contains(allTargets, target) {
			return nil, fmt.Errorf("-targets: %q is not one of %s", target, strings.Join(allTargets, ", "))
		} else if !slices.Contains(r.targets, target) {
			r.targets = append(r.targets, target)
		}
	}
	return r, nil
}

func (r *release) run() (err error) {
	if err := r.identify(); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o777); err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp("", "sinkworker-release-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)
	common, err := r.commonFiles()
	if err != nil {
		return err
	}

	var checksums []byte
	for _, target := range r.targets {
		programs, err := r.build(target)
		if err != nil {
			return err
		}
		name := "sinkworker_" + r.version + "_" + strings.ReplaceAll(target, "/", "_")
		archive, err := pack(name, slices.Concat(programs, common), r.committed)
		if err != nil {
			return err
		}
		if err := r.write(name+".tar.gz", archive); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s.tar.gz\n", sha256.Sum256(archive), name)
	}
	return r.write("SHA256SUMS", checksums)
}

// identify finds the source, its commit and its version. A copy of the source
// without git's history has no commit.
func (r *release) identify() (err error) {
	if r.root, err = output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module)); err != nil {
		return fmt.Errorf("run this inside a clone: %w", err)
	}
	git := func(args ...string) string {
		text, _ := output(exec.Command("git", append([]string{"-C", r.root}, args...)...))
		return text
	}
	r.commit = git("rev-parse", "HEAD")
	seconds, _ := strconv.ParseInt(git("log", "-1", "--format=%ct"), 10, 64)
	r.committed = time.Unix(seconds, 0)
	if git("status", "--porcelain") != "" {
		fmt.Fprintln(os.Stderr, "release: warning: the clone has changes that are not committed")
	}

	if r.version == "" {
		r.version = git("describe", "--tags", "--exact-match", "--match", "v[0-9]*")
	}
	if r.version == "" {
		if r.version, err = r.developmentVersion(); err != nil {
			return err
		}
	}
	r.version = strings.TrimPrefix(r.version, "v")
	if !regexp.MustCompile(`^[0-9][0-9A-Za-z.+-]{0,63}$`).MatchString(r.version) {
		return fmt.Errorf("%q is not a version such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	return nil
}

// developmentVersion is what a build with no version calls itself.
func (r *release) developmentVersion() (string, error) {
	cmd := r.goCommand(hostTarget, "run", "./cmd/sinkworker", "version")
	line, err := output(cmd)
	if err != nil {
		return "", err
	}
	version, _, _ := strings.Cut(strings.TrimPrefix(line, "sinkworker "), " ")
	return version, nil
}

func (r *release) goCommand(target, verb string, args ...string) *exec.Cmd {
	const cli = module + "/cmd/sinkworker/cli"
	flags := []string{
		verb, "-buildvcs=false", "-trimpath=" + strconv.FormatBool(r.trimPath),
		fmt.Sprintf("-ldflags=-s -w -X %s.releaseVersion=%s -X %[1]s.releaseCommit=%[3]s", cli, r.version, r.commit),
	}
	goos, goarch, _ := strings.Cut(target, "/")
	cmd := exec.Command("go", append(flags, args...)...)
	cmd.Dir, cmd.Env = r.root, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	return cmd
}

func (r *release) programsFolder(target string) string { return filepath.Join(r.scratch, target) }

// build compiles the programs for a target, unless they are there already.
func (r *release) build(target string) ([]file, error) {
	folder := r.programsFolder(target)
	core := r.goCommand(target, "build", "-o", folder+"/", "./cmd/sinkworker", "./examples/sinkworker-plugin-csv")
	iceberg := r.goCommand(target, "build", "-o", folder+"/", "./cmd/sinkworker-plugin-iceberg")
	iceberg.Dir = filepath.Join(r.root, "connectors", "iceberg")
	for _, cmd := range []*exec.Cmd{core, iceberg} {
		if _, err := output(cmd); err != nil {
			return nil, fmt.Errorf("building for %s: %w", target, err)
		}
	}
	var programs []file
	for _, name := range []string{"sinkworker", "plugins/sinkworker-plugin-csv", "plugins/sinkworker-plugin-iceberg"} {
		content, err := os.ReadFile(filepath.Join(folder, filepath.Base(name)))
		if err != nil {
			return nil, err
		}
		programs = append(programs, file{name, 0o755, content})
	}
	return programs, nil
}

// commonFiles returns what every archive holds beside its programs.
func (r *release) commonFiles() ([]file, error) {
	files, err := readFiles(os.DirFS(r.root), "LICENSE", "README*", "CHANGELOG.md", "CONTRIBUTING.md", "configs", "docs", "deploy/sinkworker.service", "deploy/kubernetes.yaml",
		"deploy/prometheus-alerts.yaml", "deploy/grafana-dashboard.json")
	if err != nil {
		return nil, err
	}
	if _, err := r.build(hostTarget); err != nil {
		return nil, err
	}
	for _, shell := range []struct{ name, file string }{{"bash", "sinkworker.bash"}, {"fish", "sinkworker.fish"}, {"zsh", "_sinkworker"}} {
		script, err := output(exec.Command(filepath.Join(r.programsFolder(hostTarget), "sinkworker"), "completion", shell.name))
		if err != nil {
			return nil, err
		}
		files = append(files, file{"completions/" + shell.file, 0o644, []byte(script + "\n")})
	}
	return files, nil
}

func (r *release) write(name string, content []byte) error {
	path := filepath.Join(r.out, name)
	if err := os.WriteFile(path, content, 0o666); err != nil {
		return err
	}
	fmt.Println(path)
	return nil
}

// output runs a command and returns what it printed, trimmed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", filepath.Base(cmd.Path), cmd.Args[1], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(bytes.TrimSpace(stdout)), nil
}
