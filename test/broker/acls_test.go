//go:build servers

package broker

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// threeListeners returns the example from configs/, moved to free ports.
func threeListeners(t *testing.T) (props harness.Props, ports map[string]int) {
	file, err := config.LoadWorker(filepath.Join(harness.Root(t), "configs", "worker-three-listeners.properties"), nil)
	harness.Check(t, err)
	props, ports = file.Props, map[string]int{}
	var moves []string
	for name, port := range map[string]string{"CLIENT": ":9092", "REPLICATION": ":9093", "INTERNAL_SASL": ":9094"} {
		ports[name] = harness.FreePort(t)
		moves = append(moves, port, fmt.Sprint(":", ports[name]))
	}
	props["broker.listeners"] = strings.NewReplacer(moves...).Replace(props["broker.listeners"])
	return props, ports
}

func TestThreeListenersAllowAndDenyOneLogin(t *testing.T) {
	t.Parallel()
	props, ports := threeListeners(t)
	out := filepath.Join(t.TempDir(), "orders.txt")
	worker := harness.StartWorker(t, props, harness.Props{
		"name": "copy", "connector.class": "file", "topics": "orders", "file": out,
	})
	internal := fmt.Sprint("127.0.0.1:", ports["INTERNAL_SASL"])
	worker.WaitPort(internal)

	admin := harness.WriteProps(t, "admin", harness.Props{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512",
		"sasl.jaas.config": jaas("SCRAM-SHA-512", `username="admin" password="admin-secret"`),
	})
	acls := func(args ...string) string {
		return harness.Java(t, "org.apache.kafka.tools.AclCommand", append([]string{"--bootstrap-server", internal, "--command-config", admin}, args...)...)
	}
	acls("--add", "--allow-principal", "User:INTERNAL_SASL/alice", "--producer", "--consumer", "--topic", "orders", "--group", "readers")

	worker.Restart() // by kill -9, which the ACLs survive
	worker.WaitLog("listening", fmt.Sprint("[::1]:", ports["INTERNAL_SASL"]))
	if listed := acls("--list", "--topic", "orders"); !strings.Contains(listed, "principal=User:INTERNAL_SASL/alice, host=*, operation=WRITE, permissionType=ALLOW") {
		t.Errorf("the ACLs are:\n%s", listed)
	}

	for i, host := range loopbacks {
		on := func(listener string) harness.Props {
			config := harness.Props{"bootstrap.servers": fmt.Sprintf("%s:%d", host, ports[listener]), "auto.offset.reset": "earliest"}
			if listener == "REPLICATION" {
				return config
			}
			return harness.Merge(config, harness.Props{
				"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "alice", "sasl.password": "alice-secret",
			})
		}
		for listener, principal := range map[string]string{"CLIENT": "User:CLIENT/alice", "REPLICATION": "User:REPLICATION/ANONYMOUS"} {
			for _, mode := range []string{"-P", "-C"} {
				denied := kcat(t, on(listener), `{"n":99}`+"\n", mode, "-t", "orders", "-e")
				if code := denied.Wait(); code == 0 || !strings.Contains(denied.Stderr(), "Topic authorization failed") {
					t.Errorf("kcat %s on %s at %s exits with %d:\n%s", mode, listener, host, code, denied.Log())
				}
			}
			worker.WaitLog("denied", "listener="+listener, "principal="+principal, "client="+host, "resource=Topic:orders")
		}

		line := fmt.Sprintf(`{"n":%d}`+"\n", i)
		kcat(t, on("INTERNAL_SASL"), line, "-P", "-t", "orders").Output()
		if got := kcat(t, on("INTERNAL_SASL"), "", "-q", "-c", "1", "-G", "readers", "orders").Output(); got != line {
			t.Errorf("alice on INTERNAL_SASL at %s consumed %q, want %q", host, got, line)
		}
		worker.WaitLog("logged in", "listener=INTERNAL_SASL", "principal=User:INTERNAL_SASL/alice", "client="+host)
	}
	// The worker's own sink needs no ACL, and nothing that was denied reached it.
	harness.Check(t, harness.WaitNumbered(t, out, 0, 2).ExactlyOnce())
}

func TestACustomBuildsPrincipalBuilder(t *testing.T) {
	t.Parallel()
	props, ports := threeListeners(t)
	props = harness.Merge(props, harness.Props{
		"broker.principal.builder.class": "replicator", "broker.super.users": "User:replicator",
		"state.dir": t.TempDir(), "listeners": "HTTP://" + harness.FreeAddress(t),
	})
	file := harness.WriteProps(t, "worker", props)

	stock := harness.StartProcess(t, "sinkworker", harness.Binary(t), "validate", "--worker", file)
	if code := stock.Wait(); code != 1 || !strings.Contains(stock.Log(), `broker.principal.builder.class: "replicator" is not one of`) {
		t.Errorf("the stock binary exits with %d:\n%s", code, stock.Log())
	}

	custom := harness.StartProcess(t, "custom-build", harness.Build(t, "./examples/custom-build"), "run", file)
	replication := fmt.Sprint("[::1]:", ports["REPLICATION"])
	custom.WaitPort(replication)
	kcat(t, nil, "allowed\n", "-b", replication, "-P", "-t", "orders").Output()
	kcat(t, harness.Props{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "alice", "sasl.password": "alice-secret",
	}, "denied\n", "-b", fmt.Sprint("127.0.0.1:", ports["CLIENT"]), "-P", "-t", "orders").Wait()
	custom.WaitLog("denied", "listener=CLIENT", "principal=User:alice")
}
