//go:build servers

// Package install tests what a user gets from a release archive and from go
// install, outside the checkout.
package install

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const (
	version     = "1.2.3-test"
	archiveName = "sinkworker_" + version + "_" + runtime.GOOS + "_" + runtime.GOARCH
)

func TestMain(m *testing.M) { harness.Main(m) }

// runGo runs the go command in the checkout. It is not a harness process, since
// a build on a busy machine can outlast the harness's patience.
func runGo(t harness.T, env []string, args ...string) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = harness.Root(t), append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, output)
	}
}

// run runs a program in a folder and returns its standard output.
func run(t harness.T, dir, program string, args ...string) string {
	p := harness.NewProcess(t, filepath.Base(program), program, args...)
	p.Dir = dir
	p.Start()
	return p.Output()
}

// dist returns the folder of a release for this machine alone.
var dist = harness.Shared(func(t harness.T) string {
	out := t.TempDir()
	trimsPaths := strings.Contains(harness.Go(t, harness.Root(t), "env", "GOFLAGS"), "-trimpath") // so that it shares the build cache
	runGo(t, nil, "run", "./deploy/release", "-version", "v"+version, "-targets", runtime.GOOS+"/"+runtime.GOARCH, "-trimpath="+strconv.FormatBool(trimsPaths), "-out", out)
	return out
})

// unpacked returns the folder that the archive unpacks to.
var unpacked = harness.Shared(func(t harness.T) string {
	dir := t.TempDir()
	run(t, dir, harness.Program(t, "tar"), "-xzf", filepath.Join(dist(t), archiveName+".tar.gz"))
	return filepath.Join(dir, archiveName)
})

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	harness.Check(t, err)
	return string(content)
}

func TestArchiveContents(t *testing.T) {
	t.Parallel()
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(read(t, dist(t), archiveName+".tar.gz"))), archiveName)
	if got := read(t, dist(t), "SHA256SUMS"); got != want {
		t.Errorf("SHA256SUMS holds %q, want %q", got, want)
	}
	dir := unpacked(t)
	if got := run(t, dir, "./sinkworker", "version"); !strings.HasPrefix(got, "sinkworker "+version+" (commit ") {
		t.Errorf("the version is %q", got)
	}
	info, err := buildinfo.ReadFile(filepath.Join(dir, "sinkworker"))
	harness.Check(t, err)
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		t.Errorf("the binary may need a C library: %v", info.Settings)
	}
	for name, want := range map[string]string{
		"LICENSE": "Apache License", "docs/install.md": "# Install", "deploy/sinkworker.service": "ExecStart=",
		"deploy/kubernetes.yaml": "kind: StatefulSet", "completions/_sinkworker": "#compdef sinkworker",
		"completions/sinkworker.bash": "__start_sinkworker", "completions/sinkworker.fish": "complete -c sinkworker",
	} {
		if !strings.Contains(read(t, dir, name), want) {
			t.Errorf("%s does not hold %q", name, want)
		}
	}
}

func TestArchiveRuns(t *testing.T) {
	t.Parallel()
	run(t, t.TempDir(), filepath.Join(unpacked(t), "sinkworker"), "plugins", "iceberg")
	checkInstalled(t, filepath.Join(unpacked(t), "sinkworker"), filepath.Join(unpacked(t), "configs"))
}

func TestGoInstallRuns(t *testing.T) {
	t.Parallel()
	bin, configs := t.TempDir(), t.TempDir()
	runGo(t, []string{"GOBIN=" + bin}, "install", "./cmd/sinkworker", "./examples/sinkworker-plugin-csv")
	harness.Check(t, os.CopyFS(configs, os.DirFS(filepath.Join(harness.Root(t), "configs"))))
	checkInstalled(t, filepath.Join(bin, "sinkworker"), configs)
}

// checkInstalled runs the demo, and then an example config and the example
// plugin, which no setting names, against Apache Kafka, in a folder that is empty at first.
func checkInstalled(t *testing.T, binary, configs string) {
	dir := t.TempDir()
	run(t, dir, binary, "demo", "--dir", "demo")
	if got := read(t, dir, "demo", "orders.us.jsonl"); !strings.Contains(got, `"item":`) {
		t.Errorf("the demo wrote %q", got)
	}

	kafka := harness.SharedKafka(t)
	topic, archiver, tabulator := kafka.NewTopic("installed", 3), harness.Unique("archive"), harness.Unique("csv")
	kafka.ProduceNumbered(topic, 0, 1000)
	// The broker is shared, so the example needs a name and a topic of its own.
	example := strings.NewReplacer("name: archive", "name: "+archiver, `orders\..*`, topic).Replace(read(t, configs, "file-per-topic.yaml"))
	worker := harness.NewProcess(t, "sinkworker", binary, "run", filepath.Join(configs, "worker.properties"),
		harness.WriteFile(t, "archive.yaml", example),
		harness.WriteProps(t, "csv.properties", harness.Props{"name": tabulator, "connector.class": "csv", "topics": topic, "folder": "csv", "columns": "n"}))
	worker.Dir, worker.Env = dir, []string{
		"CONNECT_BOOTSTRAP_SERVERS=" + kafka.Bootstrap, "CONNECT_LISTENERS=HTTP://" + harness.FreeAddress(t),
		"CONNECT_OFFSET_FLUSH_INTERVAL_MS=200",
	}
	worker.Start()
	kafka.WaitCommitted("connect-"+archiver, topic)
	kafka.WaitCommitted("connect-"+tabulator, topic)
	if code := worker.Stop(); code != 0 {
		t.Errorf("the worker exited with %d", code)
	}

	var archived []harness.Numbered
	for line := range strings.Lines(read(t, dir, "archive", topic+".jsonl")) {
		var record struct{ Value harness.Numbered }
		harness.Check(t, json.Unmarshal([]byte(line), &record))
		archived = append(archived, record.Value)
	}
	harness.Check(t, harness.Audit(archived, 0, 1000).ExactlyOnce())
	harness.Check(t, harness.AuditNumbers(readColumn(t, filepath.Join(dir, "csv")), 0, 1000).AtLeastOnce())
}

// readColumn reads a folder of CSV files that have one column, of numbers.
func readColumn(t *testing.T, folder string) (numbers []int64) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.csv"))
	harness.Check(t, err)
	for _, path := range paths {
		for _, cell := range strings.Fields(read(t, path))[1:] {
			n, err := strconv.ParseInt(cell, 10, 64)
			harness.Check(t, err)
			numbers = append(numbers, n)
		}
	}
	return numbers
}
