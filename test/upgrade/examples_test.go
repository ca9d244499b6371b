//go:build servers

package upgrade

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// examples returns a module of a release's examples that depends on today's source.
func (r release) examples(t *testing.T) string {
	return harness.OutsideModule(t, os.DirFS(filepath.Join(r.Source, "examples")))
}

func TestThePluginsSourcePassesItsTests(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		output := harness.Go(t, old.examples(t), "test", "-v", "-vet=off", "./sinkworker-plugin-csv")
		if !strings.Contains(output, "--- PASS: TestOutOfProcess") {
			t.Errorf("the contract's tests did not run:\n%s", output)
		}
	})
}

func TestTheCustomBuildWorks(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		program := filepath.Join(t.TempDir(), "custom-build")
		harness.Go(t, old.examples(t), "build", "-ldflags=-s -w", "-o", program, "./custom-build")

		p, stranger := toFile(t).reading("orders", "file", exactlyOnce), harness.FreeAddress(t)
		worker := harness.NewWorker(t, harness.Props{
			"broker.listeners":                      "REPLICATION://" + harness.FreeAddress(t) + ",PLAINTEXT://" + stranger,
			"broker.listener.security.protocol.map": "REPLICATION:PLAINTEXT,PLAINTEXT:PLAINTEXT",
			"broker.authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"broker.principal.builder.class":        "replicator",
			"broker.super.users":                    "User:replicator",
		}, p.props)
		worker.Path = program
		worker.Start()

		replicator := worker.Broker()
		replicator.CreateTopics(partitions, "orders")
		replicator.ProduceNumbered("orders", 0, 100)
		harness.Check(t, harness.WaitNumbered(t, p.props["file"], 0, 100).ExactlyOnce())

		_, err := harness.Attach(t, stranger).Admin.CreateTopic(t.Context(), 1, 1, nil, "other")
		if !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("a client that is not the replicator got %v, want a refusal", err)
		}
	})
}

func TestTheConfigsAreValid(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		paths, err := filepath.Glob(filepath.Join(old.Source, "configs", "*"))
		if err != nil || len(paths) == 0 {
			t.Fatalf("found no configs: %v", err)
		}
		for _, path := range paths {
			args := []string{"validate", path}
			if strings.HasPrefix(filepath.Base(path), "worker") {
				args = []string{"validate", "--worker", path}
			}
			validate := harness.StartProcess(t, "validate", harness.Binary(t), args...)
			// An unknown key is only a warning, but means that a setting has lost its effect.
			if code := validate.Wait(); code != 0 || strings.Contains(validate.Log(), "unknown key") {
				t.Errorf("validate exited with %d:\n%s", code, validate.Log())
			}
		}
	})
}
