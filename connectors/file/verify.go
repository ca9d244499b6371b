package file

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/rewrite"
)

// maxLine is above any record that Kafka is set up to carry.
const maxLine = 256 << 20

// inspector compares lines, in whatever order the tasks appended them.
type inspector struct {
	*sink
	task   connect.Task
	routes segmenter
	line   []byte
}

func (s *sink) Inspect(_ context.Context, task connect.Task) (connect.Inspector, error) {
	if info, err := os.Stat(s.onlyPath); isDescriptor(s.onlyPath) || err == nil && !info.Mode().IsRegular() {
		return nil, connect.ConfigError(fileKey, "%s is no regular file, so it can't be read back", s.onlyPath)
	}
	return &inspector{sink: s, task: task, routes: segmenter{template: s.template, routes: make(map[string]*route)}}, nil
}

func (in *inspector) Expect(_ context.Context, records []connect.Record, yield func(*connect.Item)) error {
	item := connect.Item{Parts: make([]connect.Part, 1)}
	for i := range records {
		route := in.routes.route(records[i].Topic)
		text, err := in.encode(in.line[:0], &records[i])
		if err = cmp.Or(route.err, err); err != nil {
			yield(&connect.Item{Record: i, Target: route.path, Action: connect.Refuse, Err: err})
			continue
		}
		item.Record, item.Target, in.line = i, route.path, append(text, '\n')
		for line := range bytes.Lines(in.line) { // a raw value may hold several
			item.Parts[0].Content = line
			yield(&item)
		}
	}
	return nil
}

// Scan leaves out a last line that has no end, since a task may be writing it.
func (in *inspector) Scan(ctx context.Context, path string, yield func(*connect.Item)) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, '\n') + 1; end > 0 {
			return end, data[:end], nil
		}
		return 0, nil, ctx.Err()
	})
	item := connect.Item{Parts: make([]connect.Part, 1)}
	for n := int64(1); lines.Scan(); n++ {
		item.Parts[0].Content, item.Where = lines.Bytes(), strconv.AppendInt(append(item.Where[:0], "line "...), n, 10)
		yield(&item)
	}
	return lines.Err()
}

// Repair appends the missing lines, which can undo nothing.
func (in *inspector) Repair(ctx context.Context, _ []connect.Removal, records []connect.Record, _ func() error) error {
	atLeastOnce := *in.sink
	atLeastOnce.destination = newDestination(in.template, false)
	defer atLeastOnce.Close()
	return rewrite.Records(ctx, &atLeastOnce, in.task, records)
}

func (*inspector) Close() error { return nil }

// Browse implements [objects.Browser].
func (s *folderStore) Browse(ctx context.Context, folder string, wanted func(string) bool, read func(string, *io.SectionReader)) error {
	if isMissing(s.path(folder)) {
		return nil
	}
	return fs.WalkDir(os.DirFS(s.root), filepath.Clean(folder), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !wanted(name) {
			return err
		}
		file, err := os.Open(s.path(name))
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		read(name, io.NewSectionReader(file, 0, info.Size()))
		return ctx.Err()
	})
}
