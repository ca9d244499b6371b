//go:build servers

// Package broker tests the built binary's embedded broker with kcat, the Java
// client and Kafka's own tools.
package broker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var loopbacks = []string{"127.0.0.1", "[::1]"}

// dualStack gives each name a free port on both loopbacks.
func dualStack(t *testing.T, names ...string) (listeners string, ports map[string]int) {
	var all []string
	ports = map[string]int{}
	for _, name := range names {
		ports[name] = harness.FreePort(t)
		for _, host := range loopbacks {
			all = append(all, fmt.Sprintf("%s://%s:%d", name, host, ports[name]))
		}
	}
	return strings.Join(all, ","), ports
}

// kcat starts kcat with librdkafka's config keys.
func kcat(t *testing.T, config harness.Props, stdin string, args ...string) *harness.Process {
	t.Helper()
	for _, key := range slices.Sorted(maps.Keys(config)) {
		args = append([]string{"-X", key + "=" + config[key]}, args...)
	}
	p := harness.NewProcess(t, "kcat", harness.Program(t, "kcat"), args...)
	p.Stdin = stdin
	p.Start()
	return p
}

func jaas(mechanism, options string) string {
	module := "scram.ScramLoginModule"
	if mechanism == "PLAIN" {
		module = "plain.PlainLoginModule"
	}
	return "org.apache.kafka.common.security." + module + " required " + options + ";"
}
