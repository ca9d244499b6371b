package file

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
)

func TestSuite(t *testing.T) {
	for name, path := range map[string]string{"one file": "out.jsonl", "file per topic": "new/${topic}/out.jsonl"} {
		create := func(t *testing.T) sinktest.Destination {
			folder := filepath.Join(t.TempDir(), "volume")
			path := filepath.Join(folder, path)
			d := sinktest.Destination{
				Class: class(t, "file"),
				Props: map[string]string{"file": path},
				Read:  func() []sinktest.Row { return readRows(t, path) },
				Break: func() { block(t, folder) },
				Mend:  func() { unblock(t, folder) },
				Spoil: func(r *connect.Record) { r.Value.Value = connect.StructValue(nil) },

				FullCursors: true,
			}
			if strings.Contains(path, topicVariable) {
				d.BreakTopic = func(topic string) { block(t, filepath.Join(folder, "new", topic)) }
				d.MendTopic = func(topic string) { unblock(t, filepath.Join(folder, "new", topic)) }
			}
			return d
		}
		t.Run(name+", at least once", func(t *testing.T) { sinktest.Run(t, create) })
		t.Run(name+", exactly once", func(t *testing.T) { sinktest.RunExactlyOnce(t, create) })
	}
}

// block puts a file where a folder is or should be, until unblock.
func block(t testing.TB, folder string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(folder, 0o777), os.WriteFile(folder+".away", nil, 0o600), swap(folder, folder+".away")))
}

func unblock(t testing.TB, folder string) {
	t.Helper()
	must(t, errors.Join(swap(folder, folder+".away"), os.Remove(folder+".away")))
}

func readRows(t *testing.T, template string) []sinktest.Row {
	paths, err := filepath.Glob(strings.ReplaceAll(template, topicVariable, "*"))
	must(t, err)
	var rows []sinktest.Row
	for _, path := range paths {
		for line := range strings.Lines(content(t, path)) {
			var row *sinktest.Row
			if must(t, json.Unmarshal([]byte(line), &row)); row != nil {
				rows = append(rows, *row)
			}
		}
	}
	return rows
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func class(t testing.TB, name string) *connect.Class[connect.Sink] {
	var registry connect.Registry
	Register(&registry)
	class, err := registry.Sinks.Find(name)
	must(t, err)
	return class
}

func content(t testing.TB, path string) string {
	t.Helper()
	b, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return string(b)
}

func wantContent(t testing.TB, path, want string) {
	t.Helper()
	if got := content(t, path); got != want {
		t.Fatalf("%s holds %.300q, want %.300q", filepath.Base(path), got, want)
	}
}

func appendTo(t testing.TB, path, text string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	must(t, err)
	_, err = f.WriteString(text)
	must(t, errors.Join(err, f.Close()))
}

const (
	atLeastOnce = "at-least-once"
	exactlyOnce = "exactly-once"
)

var source = connect.Partition{Topic: "t"}

func testTask() connect.Task {
	return connect.Task{Connector: "test", ClusterID: "c", Log: slog.New(slog.DiscardHandler)}
}

// client is a sink in the raw format with one writer, which owns source.
type client struct {
	*writer
	t    testing.TB
	next int64

	held     map[connect.Partition]hold
	warnings []connect.Warning
}

type hold struct {
	next  int64
	cause error
}

func build(t testing.TB, path, guarantee string) *sink {
	t.Helper()
	s, problems := class(t, "file").Build(map[string]string{"file": path, "format": "raw", "delivery.guarantee": guarantee})
	must(t, problems.Err())
	t.Cleanup(func() { must(t, s.(*sink).Close()) })
	return s.(*sink)
}

func connectTo(t testing.TB, s *sink, task connect.Task) *client {
	t.Helper()
	c := &client{t: t, held: make(map[connect.Partition]hold)}
	task.Hold = func(p connect.Partition, next int64, cause error) { c.held[p] = hold{next, cause} }
	task.Warn = func(w connect.Warning) { c.warnings = append(c.warnings, w) }
	w, err := s.Open(t.Context(), task)
	must(t, err)
	c.writer = w.(*writer)
	c.next = c.assign(source)[source]
	return c
}

func (c *client) assign(partitions ...connect.Partition) connect.Offsets {
	c.t.Helper()
	clear(c.held)
	resume, err := c.Assign(c.t.Context(), partitions)
	must(c.t, err)
	return resume
}

func start(t testing.TB, path, guarantee string) *client {
	t.Helper()
	return connectTo(t, build(t, path, guarantee), testTask())
}

// batch has a record for each line. "topic:line" routes one.
func (c *client) batch(lines ...string) *connect.Batch {
	batch := new(connect.Batch)
	for _, line := range lines {
		r := connect.Record{Origin: source, Offset: c.next, Topic: source.Topic}
		if topic, rest, routed := strings.Cut(line, ":"); routed {
			r.Topic, line = topic, rest
		}
		r.Value.Value = connect.StringValue(line)
		batch.Records = append(batch.Records, r)
		c.next++
	}
	batch.Next = connect.Offsets{source: c.next}
	return batch
}

func (c *client) put(lines ...string) {
	c.t.Helper()
	must(c.t, c.Write(c.t.Context(), c.batch(lines...)))
}

func (c *client) flush() {
	c.t.Helper()
	_, err := c.Flush(c.t.Context(), connect.Checkpoint{})
	must(c.t, err)
}
