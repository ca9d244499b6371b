// Package harness runs the built binary and real servers for the suites under test/, and checks what they deliver.
//
// A suite calls [Main] from its TestMain. A typical test:
//
//	kafka := harness.SharedKafka(t)
//	topic, out := kafka.NewTopic("orders", 3), filepath.Join(t.TempDir(), "out.jsonl")
//	kafka.ProduceNumbered(topic, 0, 1000)
//	worker := kafka.StartWorker(nil, harness.Props{
//		"name": harness.Unique("copy"), "connector.class": "file", "topics": topic, "file": out,
//	})
//	harness.WaitNumbered(t, out, 0, 1000)
//	worker.Stop()
//	harness.Check(t, harness.Audit(harness.ReadNumbered(t, out), 0, 1000).ExactlyOnce())
//
// Each value belongs to the test that made it: it fails that test on any error, and is cleaned up when that test ends.
// Ranges of numbers include their start and not their end.
package harness

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
)

// Patience is how long any wait lasts before it fails. It is generous because test machines are busy.
const Patience = 6 * time.Minute

// T is the part of [testing.TB] that the harness needs. [Run] provides one outside a test.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Check fails the test on an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually waits until done returns true.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	notYet := errors.New("it never happened")
	Retry(t, what, func() error {
		if !done() {
			return notYet
		}
		return nil
	})
}

// Retry waits until try returns nil, and otherwise fails with its last error.
func Retry(t T, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Unique returns name with a random suffix of lower-case letters and digits. Topics, groups and connectors on the
// shared Kafka need such names, and a pattern there must start with one.
func Unique(name string) string { return name + "_" + strings.ToLower(rand.Text()[:8]) }

// Props is a worker's, a connector's or a broker's config.
type Props = map[string]string

// Merge returns a new config in which later values replace earlier ones.
func Merge(layers ...Props) Props {
	merged := Props{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// WriteFile writes a file into a new temporary folder and returns its path.
func WriteFile(t T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// WriteProps writes a properties file that Java and sinkworker read alike, and returns its path.
func WriteProps(t T, name string, props Props) string {
	t.Helper()
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(props)) {
		fmt.Fprintf(&text, "%s=%s\n", escapeProperty(key, " =:#!"), escapeProperty(props[key], ""))
	}
	return WriteFile(t, name+".properties", text.String())
}

func escapeProperty(s, special string) string {
	var out strings.Builder
	for i, unit := range utf16.Encode([]rune(s)) {
		switch r := rune(unit); {
		case r < ' ' || r > '~':
			fmt.Fprintf(&out, `\u%04x`, unit)
		case r == '\\' || r == ' ' && i == 0 || strings.ContainsRune(special, r):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
