//go:build servers

package rest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/internal/base/disk"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestWatchFollowsAMountedConfigMap(t *testing.T) {
	t.Parallel()
	dir, out, versions := t.TempDir(), t.TempDir(), 0
	// As Kubernetes does: a new hidden folder, and one link that is swapped.
	mount := func(files map[string]string) {
		versions++
		folder := fmt.Sprint("..", versions)
		harness.Check(t, os.Mkdir(filepath.Join(dir, folder), 0o700))
		for name, text := range files {
			harness.Check(t, os.WriteFile(filepath.Join(dir, folder, name), []byte(text), 0o600))
			_ = os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)) // it may be there
		}
		harness.Check(t, os.Symlink(folder, filepath.Join(dir, "..next")))
		harness.Check(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
	resource := func(name, state, format string) string {
		return fmt.Sprintf("{apiVersion: kafka.strimzi.io/v1, kind: KafkaConnector, metadata: {name: %s}, "+
			"spec: {class: file, state: %s, config: {topics: t, file: %s/%[1]s, format: %[4]s}}}", name, state, out, format)
	}
	stateDir := t.TempDir()
	worker := harness.NewWorker(t, harness.Props{"state.dir": stateDir})
	worker.Args = append(worker.Args, "--watch", dir)
	worker.Start()
	await := func(path, want string, absent ...string) {
		t.Helper()
		harness.Eventually(t, path+" says "+want, func() bool {
			_, answer := worker.REST("GET", path, nil)
			return strings.Contains(answer, want) && (absent == nil || !strings.Contains(answer, absent[0]))
		})
	}
	await("/connectors", "[]")

	mount(map[string]string{"a.yaml": resource("a", "running", "jsonl"), "b.yaml": resource("b", "running", "jsonl")})
	await("/connectors", `["a","b"]`)
	mount(map[string]string{"a.yaml": resource("a", "paused", "raw"), "b.yaml": resource("b", "running", "xml")})
	await("/connectors/a/status", "PAUSED", "RUNNING")
	await("/connectors/a/config", `"raw"`)
	await("/connectors/b/status", `b.yaml:1: format: \"xml\" is not one of`)
	await("/connectors/b/config", `"jsonl"`)

	mount(map[string]string{"b.yaml": "{unclosed"})
	await("/connectors", `["b"]`)
	await("/connectors/b/status", "invalid YAML")
	mount(map[string]string{"b.yaml": resource("b", "running", "jsonl")})
	await("/connectors/b/status", `"healthy":true`, "invalid")
	mount(map[string]string{"a.yaml": resource("b", "running", "raw"), "b.yaml": resource("b", "running", "jsonl")})
	await("/connectors/b/status", "b.yaml:1 gives the name to another config")
	await("/connectors/b/config", `"jsonl"`)

	// Nothing can be stored while this folder is in the way.
	obstacle := filepath.Join(stateDir, "connectors.json"+disk.TempSuffix)
	harness.Check(t, os.Mkdir(obstacle, 0o700))
	mount(nil)
	worker.WaitLog("cannot reload")
	harness.Check(t, os.Remove(obstacle))
	await("/connectors", "[]")
}
