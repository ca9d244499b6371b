//go:build servers

package install

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// container is what the manifest's StatefulSet asks of the program.
type container struct {
	Args      []string
	Env       []struct{ Name, Value string }
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

func readContainer(t *testing.T) container {
	var workers struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	harness.Check(t, yaml.Unmarshal([]byte(read(t, harness.Root(t), "deploy", "kubernetes.yaml")), &workers))
	return workers.Spec.Template.Spec.Containers[0]
}

// There is no Kubernetes here, so this runs the container's command itself.
func TestTheManifestsWorkerPassesItsProbes(t *testing.T) {
	t.Parallel()
	c, address := readContainer(t), harness.FreeAddress(t)
	local := map[string]string{
		"CONNECT_BOOTSTRAP_SERVERS": harness.SharedKafka(t).Bootstrap, "CONNECT_LISTENERS": "HTTP://" + address,
		"CONNECT_REST_ADVERTISED_HOST_NAME": "127.0.0.1", "CONNECT_GROUP_ID": harness.Unique("workers"),
		"CONNECT_CONFIG_STORAGE_TOPIC": harness.Unique("configs"), "CONNECT_STATUS_STORAGE_TOPIC": harness.Unique("status"),
		"CONNECT_REST_BASIC_AUTH_FILE": harness.WriteFile(t, "users.properties", "admin=secret"),
	}
	worker := harness.NewProcess(t, "sinkworker", harness.Binary(t), c.Args...)
	worker.Dir = t.TempDir()
	for _, variable := range c.Env {
		worker.Env = append(worker.Env, variable.Name+"="+cmp.Or(local[variable.Name], variable.Value))
		delete(local, variable.Name)
	}
	if len(local) > 0 {
		t.Fatalf("the manifest does not set %v", local)
	}
	worker.Start()
	worker.WaitPort(address)
	if status, _ := harness.HTTP(t, http.MethodGet, "http://"+address+"/connectors", nil); status != http.StatusUnauthorized {
		t.Errorf("the API answers %d without a login", status)
	}
	for _, path := range []string{c.Startup.Get.Path, c.Liveness.Get.Path, c.Readiness.Get.Path, "/metrics"} {
		worker.WaitFor("GET "+path, func() error {
			if status, body := harness.HTTP(t, http.MethodGet, "http://"+address+path, nil); path == "" || status != http.StatusOK {
				return fmt.Errorf("%q gave %d %s", path, status, body)
			}
			return nil
		})
	}
	if code := worker.Stop(); code != 0 || strings.Contains(worker.Log(), "unknown key") {
		t.Errorf("the worker exited with %d, or did not know a key", code)
	}
}
