// Package test holds the checks that span packages. Its folders hold the suites
// that need servers, and the benchmarks.
package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sinkworker/sinkworker/"

// layers runs from the top down. A package may import its own layer and those below.
var layers = [][]string{
	{"examples", "test", "deploy"},
	{"cmd"},
	{"internal/rest", "internal/cluster", "internal/config", "internal/broker", "internal/migrate"},
	{"worker"},
	{"connectors"},
	{"internal/converters", "internal/transforms", "internal/pipeline", "internal/preview", "internal/kafka"},
	{"subscription"},
	{"listeners"},
	{"auth"},
	{"internal/tlsconfig", "internal/jaas", "internal/javaregex", "internal/testcert", "internal/disk", "internal/loglevel"},
	{"connect"},
}

func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") })
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return within(path, folders...) })
}

// brokenRule returns the rule that an import breaks, or "".
func brokenRule(from, imported string) string {
	to, ours := strings.CutPrefix(imported, module)
	host, _, _ := strings.Cut(imported, "/")
	switch {
	case ours && layerOf(to) < layerOf(from):
		return "imports point downwards only"
	case from == "worker" && ours && within(to, "connectors"):
		return "the worker imports no connector"
	case within(from, "connectors") && (strings.Contains(imported, "franz-go") || within(to, "internal/kafka")):
		return "a connector sees no Kafka client type"
	case strings.Contains(imported, "koanf") && from != "internal/config":
		return "only internal/config knows koanf"
	case from == "connect" && strings.Contains(host, "."):
		return "connect needs only the standard library"
	}
	return ""
}

func TestImportsFollowTheLayers(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../...").Output()
	if err != nil || !strings.Contains(string(out), module+"worker ") {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		from := strings.TrimPrefix(fields[0], module)
		if layerOf(from) < 0 {
			t.Errorf("%s is in no layer", from)
		}
		for _, imported := range fields[1:] {
			if rule := brokenRule(from, imported); rule != "" {
				t.Errorf("%s imports %s, but %s", from, imported, rule)
			}
		}
	}
}

func TestEachLayerRuleCanBeBroken(t *testing.T) {
	for from, imported := range map[string]string{
		"auth":           module + "listeners",
		"worker":         module + "connectors/file",
		"connectors/sql": "github.com/twmb/franz-go/pkg/kgo",
		"cmd/sinkworker": "github.com/knadh/koanf/v2",
		"connect":        "golang.org/x/text",
	} {
		if brokenRule(from, imported) == "" {
			t.Errorf("%s may import %s", from, imported)
		}
	}
}
