package sinktest

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin"
)

const pluginName = "sinkworker-plugin-memory"

// TestMain lets the test binary stand in for a plugin.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != pluginName {
		os.Exit(m.Run())
	}
	plugin.Serve(connect.Class[connect.Sink]{
		Name: "memory",
		Keys: connect.Keys{{Name: "path", Type: connect.StringKey}, {Name: "style", Type: connect.StringKey}},
		New: func(cfg *connect.Config) (connect.Sink, error) {
			m := &memory{style: cfg.String("style")}
			return storedSink{&memorySink{m, cfg.ExactlyOnce()}, stored{m, cfg.String("path")}}, nil
		},
	})
}

// TestEveryCaseCrossesThePluginBoundary holds that a sink is the same as a plugin.
func TestEveryCaseCrossesThePluginBoundary(t *testing.T) {
	self, err := os.Executable()
	folder := t.TempDir()
	if err := errors.Join(err, os.Symlink(self, filepath.Join(folder, pluginName))); err != nil {
		t.Fatal(err)
	}
	class := plugin.Discover(t.Context(), []string{folder}, slog.Default())[0]

	for _, run := range []struct {
		style       string
		exactlyOnce bool
	}{{"cuts", true}, {"rolls back", true}, {"lets go", true}, {"blames", false}} {
		t.Run(run.style, func(t *testing.T) {
			t.Parallel()
			runCases(t, func(t *testing.T) Destination {
				t.Cleanup(func() {
					neither := run.style == "lets go" || run.style == "blames"
					if t.Skipped() && (!neither || filepath.Base(t.Name()) != "stop_at_a_bad_record") {
						t.Error("a capability was lost on the way")
					}
				})
				return storedDestination(t, &class, run.style)
			}, run.exactlyOnce)
		})
	}
}

func storedDestination(t *testing.T, class *connect.Class[connect.Sink], style string) Destination {
	s := stored{new(memory), filepath.Join(t.TempDir(), "memory")}
	inProcess := s.m.destination(Appended)
	if err := s.save(); err != nil {
		t.Fatal(err)
	}
	use := func(work func()) {
		if err := s.use(func() error { work(); return nil }); err != nil {
			t.Fatal(err)
		}
	}
	dest := inProcess
	dest.Class, dest.Props = class, map[string]string{"path": s.path, "style": style}
	dest.Read = func() (rows []Row) { use(func() { rows = inProcess.Read() }); return rows }
	dest.Break = func() { use(inProcess.Break) }
	dest.Mend = func() { use(inProcess.Mend) }
	dest.BreakTopic = func(topic string) { use(func() { inProcess.BreakTopic(topic) }) }
	dest.MendTopic = func(topic string) { use(func() { inProcess.MendTopic(topic) }) }
	return dest
}

// stored shares a memory between processes. It needs no lock, since the suite
// makes one call at a time.
type stored struct {
	m    *memory
	path string
}

type snapshot struct {
	Broken      bool
	BrokenTopic string
	Rows        []Row
	Cursors     []storedCursor
}

type storedCursor struct {
	Connector, Topic string
	Index            int32
	Cursor           connect.Cursor
	Epoch            int
}

func (s stored) use(work func() error) error {
	if err := s.load(); err != nil {
		return err
	}
	return errors.Join(work(), s.save())
}

func (s stored) load() error {
	var saved snapshot
	content, err := os.ReadFile(s.path)
	if err := errors.Join(err, json.Unmarshal(content, &saved)); err != nil {
		return err
	}
	s.m.broken, s.m.brokenTopic, s.m.rows = saved.Broken, saved.BrokenTopic, saved.Rows
	s.m.cursors = make(map[cursorKey]*memoryCursor)
	for _, c := range saved.Cursors {
		s.m.cursors[cursorKey{c.Connector, c.Topic, c.Index}] = &memoryCursor{c.Cursor, c.Epoch}
	}
	return nil
}

func (s stored) save() error {
	saved := snapshot{Broken: s.m.broken, BrokenTopic: s.m.brokenTopic, Rows: s.m.rows}
	for key, c := range s.m.cursors {
		saved.Cursors = append(saved.Cursors, storedCursor{key.connector, key.topic, key.index, c.Cursor, c.epoch})
	}
	content, err := json.Marshal(saved)
	return errors.Join(err, os.WriteFile(s.path, content, 0o600))
}

func using[T any](s stored, work func() (T, error)) (result T, err error) {
	err = s.use(func() (err error) {
		result, err = work()
		return err
	})
	return result, err
}

type storedSink struct {
	*memorySink
	stored stored
}

func (s storedSink) Open(ctx context.Context, task connect.Task) (connect.Writer, error) {
	w, err := s.memorySink.Open(ctx, task)
	return storedWriter{w.(*memoryWriter), s.stored}, err
}

func (s storedSink) Cursors(ctx context.Context, task connect.Task) ([]connect.Cursor, error) {
	return using(s.stored, func() ([]connect.Cursor, error) { return s.memorySink.Cursors(ctx, task) })
}

func (s storedSink) SetCursors(ctx context.Context, task connect.Task, cursors []connect.Cursor) error {
	return s.stored.use(func() error { return s.memorySink.SetCursors(ctx, task, cursors) })
}

type storedWriter struct {
	*memoryWriter
	stored stored
}

func (w storedWriter) Assign(ctx context.Context, ps []connect.Partition) (connect.Offsets, error) {
	return using(w.stored, func() (connect.Offsets, error) { return w.memoryWriter.Assign(ctx, ps) })
}

func (w storedWriter) Write(ctx context.Context, batch *connect.Batch) error {
	return w.stored.use(func() error { return w.memoryWriter.Write(ctx, batch) })
}

func (w storedWriter) Flush(ctx context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	return using(w.stored, func() (connect.Offsets, error) { return w.memoryWriter.Flush(ctx, c) })
}

func (w storedWriter) Revoke(ctx context.Context, written connect.Offsets) (connect.Offsets, error) {
	return using(w.stored, func() (connect.Offsets, error) { return w.memoryWriter.Revoke(ctx, written) })
}
