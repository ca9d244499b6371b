package objects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
)

var (
	errFault   = errors.New("a test's fault")
	errRefused = errors.New("this name is refused")
)

type stored struct{ name, content, digest string }

// memory is a Store whose calls can fail before or after they take effect.
type memory struct {
	mu      sync.Mutex
	files   map[string]stored
	uploads map[string]stored // by ID
	cursors map[string]string // the content is its own version
	serial  int
	fault   func(op string) (before, after bool)

	// refuse, if set, decides about each attempt to write under a name. It may block.
	refuse func(ctx context.Context, name string) error
}

func newMemory() *memory {
	return &memory{files: map[string]stored{}, uploads: map[string]stored{}, cursors: map[string]string{}}
}

func (m *memory) call(op string, do func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var before, after bool
	if m.fault != nil {
		before, after = m.fault(op)
	}
	if before {
		return errFault
	}
	if err := do(); !after {
		return err
	}
	return errFault
}

func (m *memory) setFault(fault func(op string) (before, after bool)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

func (m *memory) Open(context.Context) error { return nil }
func (m *memory) Close() error               { return nil }

func (m *memory) Confines(_ context.Context, err error) bool { return errors.Is(err, errRefused) }

func (m *memory) Try(ctx context.Context, f *File) error {
	if m.refuse == nil {
		return nil
	}
	return m.refuse(ctx, f.Name)
}

func (m *memory) Look(_ context.Context, f *File) (occupant Occupant, err error) {
	err = m.call("Look", func() error {
		if file, ok := m.files[f.Name]; ok {
			if occupant = OtherFile; file.digest == f.Digest {
				occupant = SameFile
			}
		}
		return nil
	})
	return occupant, err
}

func contentOf(f *File) (stored, error) {
	content, err := io.ReadAll(f.Body.Reader())
	return stored{f.Name, string(content), f.Digest}, err
}

func (m *memory) Create(ctx context.Context, f *File) error {
	if err := m.Try(ctx, f); err != nil {
		return err
	}
	return m.call("Create", func() (err error) {
		if _, taken := m.files[f.Name]; taken {
			return ErrConflict
		}
		m.files[f.Name], err = contentOf(f)
		return err
	})
}

func (m *memory) Stage(ctx context.Context, f *File) (Upload, []Upload, error) {
	if err := m.Try(ctx, f); err != nil {
		return Upload{}, nil, err
	}
	u := Upload{Name: f.Name, Digest: f.Digest}
	err := m.call("Stage", func() (err error) {
		m.serial++
		u.ID = fmt.Sprint(m.serial)
		m.uploads[u.ID], err = contentOf(f)
		return err
	})
	if err != nil {
		return Upload{}, nil, err
	}
	return u, nil, nil
}

func (m *memory) Publish(_ context.Context, u Upload) error {
	return m.call("Publish", func() error {
		upload, staged := m.uploads[u.ID]
		if _, taken := m.files[u.Name]; staged && !taken {
			m.files[u.Name] = upload
		}
		if m.files[u.Name].digest != u.Digest {
			return ErrLost
		}
		delete(m.uploads, u.ID)
		return nil
	})
}

func (m *memory) Discard(_ context.Context, u Upload) error {
	return m.call("Discard", func() error {
		delete(m.uploads, u.ID)
		return nil
	})
}

func (m *memory) Staged(_ context.Context, name string) (uploads []Upload, err error) {
	err = m.call("Staged", func() error {
		for id, upload := range m.uploads {
			if upload.name == name {
				uploads = append(uploads, Upload{Name: name, ID: id})
			}
		}
		return nil
	})
	return uploads, err
}

func (m *memory) ReadCursor(_ context.Context, name string) (_ []byte, version string, err error) {
	err = m.call("ReadCursor", func() error {
		version = m.cursors[name]
		return nil
	})
	return []byte(version), version, err
}

func (m *memory) SwapCursor(_ context.Context, name, version string, content []byte) (string, error) {
	return string(content), m.call("SwapCursor", func() error {
		if m.cursors[name] != version {
			return ErrConflict
		}
		m.cursors[name] = string(content)
		return nil
	})
}

func (m *memory) List(_ context.Context, folder string, _ int) (names []string, err error) {
	err = m.call("List", func() error {
		names = slices.AppendSeq(slices.Collect(maps.Keys(m.cursors)), maps.Keys(m.files))
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, folder) })
		return nil
	})
	return names, err
}

// contents returns the files in the order of their names, with their lines joined by commas.
func (m *memory) contents() (contents []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		contents = append(contents, strings.Join(strings.Fields(m.files[name].content), ","))
	}
	return contents
}

var (
	testTask      = connect.Task{Connector: "c", ClusterID: "k", Log: slog.New(slog.DiscardHandler), Warn: func(connect.Warning) {}}
	testPartition = connect.Partition{Topic: "t", TopicID: connect.TopicID{1}}
)

func newSink(t *testing.T, store Store, props map[string]string) *Sink {
	t.Helper()
	cfg := FolderKeys().Parse(props)
	c := ReadFolders(cfg, "data", false)
	c.Outputs = []Output{ReadOutput(cfg, format.JSON, format.Value)}
	if err := cfg.Err(); err != nil {
		t.Fatal(err)
	}
	return New(c, store)
}

func openWriter(t *testing.T, s *Sink, partitions ...connect.Partition) connect.Writer {
	t.Helper()
	w, err := s.Open(t.Context(), testTask)
	if err == nil {
		t.Cleanup(func() { w.Close() })
		_, err = w.Assign(t.Context(), partitions)
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// batchOf returns a record for each of the hours, whose value is its offset.
func batchOf(p connect.Partition, first int64, hours ...int64) *connect.Batch {
	batch := &connect.Batch{
		Next:   connect.Offsets{p: first + int64(len(hours))},
		Reject: func(_ context.Context, rejections ...connect.Rejection) error { return rejections[0].Err },
	}
	for i, hour := range hours {
		offset := first + int64(i)
		batch.Records = append(batch.Records, connect.Record{
			Origin: p, Offset: offset, Topic: p.Topic, Timestamp: hour * 3_600_000, Value: connect.Data{Value: connect.Int64Value(offset)},
		})
	}
	return batch
}

// deliver writes a batch and makes it durable.
func deliver(ctx context.Context, w connect.Writer, batch *connect.Batch) error {
	if err := w.Write(ctx, batch); err != nil {
		return err
	}
	durable, err := w.Flush(ctx, connect.Checkpoint{Written: batch.Next, Final: true})
	if err == nil && !maps.Equal(durable, batch.Next) {
		return fmt.Errorf("%v is durable, want %v", durable, batch.Next)
	}
	return err
}
