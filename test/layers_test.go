// Package test holds the checks that span packages. Its folders hold the suites
// that need servers, and the benchmarks.
package test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sinkworker/sinkworker/"

// layers runs from the top down. A package may import its own layer and those below.
var layers = [][]string{
	{"examples", "test", "deploy"},
	{"cmd"},
	{"internal/control", "internal/broker"},
	{"worker"},
	{"connectors"},
	{"internal/records", "internal/kafka"},
	{"subscription"},
	{"listeners"},
	{"auth"},
	{"internal/net", "internal/java"},
	{"internal/base"},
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
	case strings.Contains(imported, "koanf") && from != "internal/control/config":
		return "only internal/control/config knows koanf"
	case within(from, "connect") && !ours && strings.Contains(host, "."):
		return "connect needs only the standard library"
	}
	return ""
}

// It reads the files itself, so that Go's test cache sees a new import, and so
// that build tags and nested modules hide none.
func TestImportsFollowTheLayers(t *testing.T) {
	files := 0
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "testdata"):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		from := strings.TrimPrefix(filepath.ToSlash(filepath.Dir(path)), "../")
		if layerOf(from) < 0 {
			t.Errorf("%s is in no layer", from)
		}
		for _, spec := range file.Imports {
			if rule := brokenRule(from, strings.Trim(spec.Path.Value, `"`)); rule != "" {
				t.Errorf("%s imports %s, but %s", path, spec.Path.Value, rule)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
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
