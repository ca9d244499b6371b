//go:build servers

package iceberg

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// feeder writes partition 0 of the topic "t" through the plugin.
type feeder struct {
	*lake
	sink     connect.Sink
	writer   connect.Writer
	written  []connect.Record
	next     int64
	rejected []string // the causes
	held     error
}

var fed = connect.Partition{Topic: "t"}

func (l *lake) feed(props ...harness.Props) *feeder {
	l.Helper()
	sink, problems := class(l).Build(l.props(props...))
	harness.Check(l, problems.Err())
	l.Cleanup(func() { _ = sink.(io.Closer).Close() })
	f := &feeder{lake: l, sink: sink}
	var err error
	f.writer, err = sink.Open(l.Context(), connect.Task{
		Connector: "c", ClusterID: "k", Log: slog.New(slog.NewTextHandler(l.Output(), nil)),
		Hold: func(_ connect.Partition, _ int64, cause error) { f.held = cause }, Warn: func(connect.Warning) {},
	})
	harness.Check(l, err)
	resume, err := f.writer.Assign(l.Context(), []connect.Partition{fed})
	harness.Check(l, err)
	f.next = resume[fed]
	return f
}

func (f *feeder) decode(text string) connect.Data {
	f.Helper()
	class := jsonconv.Class()
	converter, problems := class.Build(map[string]string{"schemas.enable": strconv.FormatBool(strings.HasPrefix(text, `{"schema":`))})
	harness.Check(f, problems.Err())
	if text == "" {
		return connect.Data{}
	}
	data, err := converter.Convert(f.Context(), new(connect.Arena), &connect.Encoded{Bytes: []byte(text)})
	harness.Check(f, err)
	return data
}

// write takes records as JSON, each "VALUE" or "KEY => VALUE".
func (f *feeder) write(records ...string) {
	f.Helper()
	batch := &connect.Batch{Reject: func(_ context.Context, rejections ...connect.Rejection) error {
		for _, r := range rejections {
			f.rejected = append(f.rejected, r.Err.Error())
		}
		return nil
	}}
	for _, text := range records {
		key, value, keyed := strings.Cut(text, " =>")
		if !keyed {
			key, value = "", text
		}
		batch.Records = append(batch.Records, connect.Record{Origin: fed, Offset: f.next, Topic: fed.Topic, Key: f.decode(key), Value: f.decode(strings.TrimSpace(value))})
		f.next++
	}
	batch.Next, f.written = connect.Offsets{fed: f.next}, append(f.written, batch.Records...)
	harness.Check(f, f.writer.Write(f.Context(), batch))
}

func (f *feeder) flush() error {
	durable, err := f.writer.Flush(f.Context(), connect.Checkpoint{Written: connect.Offsets{fed: f.next}})
	if err == nil && durable[fed] != f.next {
		err = fmt.Errorf("durable up to %d, not %d: %w", durable[fed], f.next, f.held)
	}
	return err
}

func (f *feeder) commit(records ...string) {
	f.Helper()
	f.write(records...)
	harness.Check(f, f.flush())
}

func (f *feeder) wantRejected(causes ...string) {
	f.Helper()
	if !slices.EqualFunc(f.rejected, causes, strings.Contains) {
		f.Errorf("rejected for\n%s\nwant %q", strings.Join(f.rejected, "\n"), causes)
	}
}

// verify checks that the sink reads back from its table what it expects of the records.
func (f *feeder) verify() {
	f.Helper()
	inspector, err := f.sink.(connect.Verifier).Inspect(f.Context(), connect.Task{Connector: "c", Log: slog.Default()})
	harness.Check(f, err)
	defer inspector.Close()
	var expected, found []string
	into := func(rows *[]string) func(*connect.Item) {
		return func(item *connect.Item) {
			if item.Action != connect.Refuse {
				*rows = append(*rows, fmt.Sprintf("%s", item.Parts))
			}
		}
	}
	harness.Check(f, inspector.Expect(f.Context(), f.written, into(&expected)))
	harness.Check(f, inspector.Scan(f.Context(), f.namespace+".t", into(&found)))
	slices.Sort(expected)
	slices.Sort(found)
	if len(found) == 0 || !slices.Equal(found, expected) {
		f.Errorf("the table holds\n%s\nwant\n%s", found, expected)
	}
}
