//go:build servers

// Package plugins tests a plugin and a custom binary that are built from a
// module outside this one, with the embedded broker.
package plugins

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// outside returns the folder of the programs in testdata/outside.
var outside = harness.Shared(func(t harness.T) string {
	module, programs := harness.OutsideModule(t, os.DirFS("testdata/outside")), t.TempDir()
	harness.Go(t, module, "build", "-ldflags=-s -w", "-o", programs+"/", "./...")
	return programs
})

func read(t harness.T, path string) string {
	content, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(content)
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func TestCommandsKnowThePlugin(t *testing.T) {
	t.Parallel()
	jars := filepath.Dir(harness.WriteFile(t, "connector.jar", "PK"))
	worker := harness.WriteProps(t, "worker.properties", harness.Props{"plugin.path": jars + ", /no/such/folder, " + outside(t)})

	list := harness.StartProcess(t, "plugins", harness.Binary(t), "plugins", "--worker", worker)
	wantText(t, list.Output(), "  lines\n", "A sink from another module.")
	wantText(t, list.Stderr(), "Java JARs", "/no/such/folder")
	keys := harness.StartProcess(t, "plugins", harness.Binary(t), "plugins", "--worker", worker, "lines")
	wantText(t, keys.Output(), "lines.path (string; required)", "plugin.timeout.ms")

	config := harness.WriteFile(t, "sink.properties", "name=s\nconnector.class=lines\ntopics=t\nlines.path=/\ndelivery.guarantee=at-least-once\n")
	validate := harness.StartProcess(t, "validate", harness.Binary(t), "validate", "--worker", worker, config)
	if code := validate.Wait(); code != 1 {
		t.Errorf("validate exited with %d, want 1", code)
	}
	wantText(t, validate.Log(), "sink.properties:4: lines.path: the root is no place for lines")
}

// pipeline is a worker that copies the topic "numbers" through the plugin.
type pipeline struct {
	*harness.Worker
	t     *testing.T
	kafka *harness.Kafka
	out   string
}

func startPipeline(t *testing.T, props harness.Props) *pipeline {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "out.jsonl")
	worker := harness.StartWorker(t, harness.Props{"plugin.path": outside(t), "offset.flush.interval.ms": "200"},
		harness.Merge(harness.Props{"name": "copy", "connector.class": "lines", "topics.pattern": "num.*", "lines.path": out}, props))
	kafka := worker.Broker()
	kafka.CreateTopics(3, "numbers")
	return &pipeline{worker, t, kafka, out}
}

// plugin waits for a plugin process other than the given one to open a writer.
func (p *pipeline) plugin(not int) (pid int) {
	p.WaitFor("the plugin to open", func() error {
		opened := regexp.MustCompile(`lines opened.* pid=(\d+)`).FindAllStringSubmatch(p.Log(), -1)
		if len(opened) > 0 {
			pid, _ = strconv.Atoi(opened[len(opened)-1][1])
		}
		if pid == not || pid == 0 {
			return fmt.Errorf("the last to open was process %d", pid)
		}
		return nil
	})
	return pid
}

func (p *pipeline) waitGone(pid int) {
	harness.Eventually(p.t, "the plugin to end", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ") // an orphan may never be reaped
	})
}

func TestRESTKnowsThePlugin(t *testing.T) {
	p := startPipeline(t, nil)
	for path, want := range map[string]string{"/connector-plugins": `"lines"`, "/connector-plugins/lines/config": `"lines.path"`} {
		if status, body := p.REST(http.MethodGet, path, nil); status != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("GET %s gave %d %s", path, status, body)
		}
	}
}

func TestDeliveryDeadLettersAndACleanStop(t *testing.T) {
	p := startPipeline(t, harness.Props{
		"lines.token": "hunter2-secret", "errors.tolerance": "all",
		"errors.deadletterqueue.topic.name": "dead", "errors.deadletterqueue.topic.replication.factor": "1",
	})
	p.kafka.ProduceNumbered("numbers", 0, 500)
	p.kafka.ProduceValues("numbers", "42")
	p.kafka.ProduceNumbered("numbers", 500, 1000)
	p.kafka.WaitCommitted("connect-copy", "numbers")
	if dead := p.kafka.Consume("dead", 1); len(dead) != 1 || string(dead[0].Value) != "42" {
		t.Errorf("the dead letters are %v", dead)
	}

	pid := p.plugin(0)
	if code := p.Stop(); code != 0 || syscall.Kill(pid, 0) == nil {
		t.Errorf("the worker exited with %d, or left its plugin behind", code)
	}
	if strings.Contains(p.Log(), "hunter2") {
		t.Error("the plugin's secret reached the log")
	}
	harness.Check(t, harness.Audit(harness.ReadNumbered(t, p.out), 0, 1000).ExactlyOnce())
}

func TestCrashesAndHangsLoseNothing(t *testing.T) {
	p := startPipeline(t, harness.Props{"plugin.timeout.ms": "2000"})
	stream, pid := p.kafka.StartStream(2000, "numbers"), 0
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGKILL} {
		pid = p.plugin(pid)
		harness.WaitNumbered(t, p.out, 0, stream.Count()+50)
		harness.Check(t, syscall.Kill(pid, signal))
		p.waitGone(pid)
	}
	harness.Check(t, harness.WaitNumbered(t, p.out, 0, stream.Stop()).AtLeastOnce())
	wantText(t, p.Log(), "it exited (signal: killed)", "did not answer in time")

	// Even a frozen plugin goes with a worker that is killed.
	pid = p.plugin(pid)
	harness.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
	p.Signal(syscall.SIGKILL)
	p.waitGone(pid)
}

func TestAnImpossibleAnswerIsThePluginsBug(t *testing.T) {
	p := startPipeline(t, harness.Props{"lines.boast": "true"})
	p.kafka.ProduceNumbered("numbers", 0, 30)
	p.WaitLog("sinkworker-plugin-lines has a bug", "which it was never given")
	for partition, offset := range p.kafka.Committed("connect-copy", "numbers") {
		if offset > 0 {
			t.Errorf("partition %d is committed up to %d", partition, offset)
		}
	}
}

// waitStatus waits for a status of the connector that has all the parts.
func (p *pipeline) waitStatus(parts ...string) (status string) {
	p.WaitFor("the status", func() error {
		_, status = p.REST(http.MethodGet, "/connectors/copy/status", nil)
		for _, part := range parts {
			if !strings.Contains(status, part) {
				return fmt.Errorf("%s is missing from %s", part, status)
			}
		}
		return nil
	})
	return status
}

func TestHoldsAndDropsReachTheStatus(t *testing.T) {
	p := startPipeline(t, nil)
	lock := p.out + ".numbers"
	harness.Check(t, os.WriteFile(lock, nil, 0o600))
	p.kafka.CreateTopics(1, "numerals")
	p.kafka.ProduceNumbered("numbers", 0, 30)
	p.kafka.ProduceValues("numerals", `"drop"`, `"drop"`)
	p.kafka.ProduceNumbered("numerals", 30, 60)
	p.kafka.WaitCommitted("connect-copy", "numerals")
	p.waitStatus(`"healthy":false`, `"held_count":3`, "the topic is locked", `"kind":"unwanted"`, `"count":2`)

	harness.Check(t, os.Remove(lock))
	p.kafka.WaitCommitted("connect-copy", "numbers")
	p.waitStatus(`"healthy":true`)
	harness.Check(t, harness.Audit(harness.ReadNumbered(t, p.out), 0, 60).ExactlyOnce())
}

func TestAFailedTaskCommitsRightUpToItsBadRecord(t *testing.T) {
	p := startPipeline(t, nil)
	p.kafka.CreateTopics(1, "numerals")
	p.kafka.ProduceValues("numerals", "{}", "{}", "{}", "42", "{}")
	p.waitStatus("FAILED", "not an object")
	if committed := p.kafka.Committed("connect-copy", "numerals")[0]; committed != 3 || read(t, p.out) != "{}\n{}\n{}\n" {
		t.Errorf("offset %d is committed, and the file holds %q", committed, read(t, p.out))
	}
}

func TestAPanicFailsTheTaskWithItsCause(t *testing.T) {
	p := startPipeline(t, harness.Props{"lines.token": "hunter2-secret"})
	p.kafka.ProduceValues("numbers", `"panic"`)
	if status := p.waitStatus("FAILED", "panic: as told"); strings.Contains(status+p.Log(), "hunter2") {
		t.Error("the plugin's secret reached the status or the log")
	}
}

func TestCustomBinary(t *testing.T) {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "out.jsonl")
	worker := harness.NewWorker(t,
		harness.Props{
			"plugin.path": outside(t), "offset.flush.interval.ms": "200", "broker.principal.builder.class": "guest",
			"broker.authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "broker.super.users": "User:guest",
		},
		harness.Props{
			"name": "custom", "connector.class": "lines", "topics": "words", "lines.path": out,
			"value.converter": "Shout", "transforms": "wrap", "transforms.wrap.type": "Wrap",
		})
	worker.Process = harness.StartProcess(t, "custom", filepath.Join(outside(t), "custom"), worker.Args...)
	kafka := worker.Broker()
	kafka.CreateTopics(1, "words")
	kafka.ProduceValues("words", "hello")
	kafka.WaitCommitted("connect-custom", "words")
	if got := read(t, out); got != `{"said":"HELLO"}`+"\n" {
		t.Errorf("the file holds %q", got)
	}
	wantText(t, worker.Log(), "one of its name is compiled in", fmt.Sprint("pid=", worker.PID()))
}
