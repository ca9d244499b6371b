package file

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func TestFormats(t *testing.T) {
	decimal := connect.Intern(connect.Schema{Type: connect.Bytes, Name: connect.DecimalName, Parameters: map[string]string{"scale": "2"}})
	order := connect.Intern(connect.Schema{Type: connect.Struct, Fields: []connect.Field{{Name: "price", Schema: decimal}}})
	price, text := connect.DecimalValue(big.NewInt(1250)), connect.Data{Value: connect.StringValue(`a"b`)}
	records := []connect.Record{
		{
			Origin: connect.Partition{Topic: "in", Index: 2}, Offset: 7, Topic: "routed", Timestamp: 5, Key: text,
			Value:   connect.Data{Schema: order, Value: connect.StructValue([]connect.Value{price})},
			Headers: []connect.Header{{Key: "h", Data: text}, {Key: "h"}},
		},
		{Topic: "t", Timestamp: connect.NoTimestamp},
		{Value: text},
		{Value: connect.Data{Value: connect.BytesValue([]byte{0xff})}},
		{Value: connect.Data{Schema: decimal, Value: price}},
	}
	for _, test := range []struct {
		class, format string
		want          []string
	}{
		{"file", "", []string{`{"price":12.50}`, `null`, `"a\"b"`, `"/w=="`, `12.50`}},
		{"file", "RAW", []string{`{"price":12.50}`, ``, `a"b`, "\xff", `12.50`}},
		{"FileStreamSink", "", []string{`Struct{price=12.50}`, `null`, `a"b`}},
		{"file", "record", []string{
			`{"topic":"routed","partition":2,"offset":7,"timestamp":5,"key":"a\"b","value":{"price":12.50},` +
				`"headers":[{"key":"h","value":"a\"b"},{"key":"h","value":null}]}`,
			`{"topic":"t","partition":0,"offset":0,"timestamp":null,"key":null,"value":null,"headers":[]}`,
		}},
	} {
		path := filepath.Join(t.TempDir(), "out")
		s, problems := class(t, test.class).Build(map[string]string{"file": path, "format": test.format})
		must(t, problems.Err())
		c := connectTo(t, s.(*sink), testTask())
		must(t, c.Write(t.Context(), &connect.Batch{Records: records[:len(test.want)]}))
		must(t, c.sink.Close())
		wantContent(t, path, strings.Join(test.want, "\n")+"\n")
	}
}

func TestBadConfigs(t *testing.T) {
	for _, test := range []struct{ file, guarantee, want string }{
		{"", exactlyOnce, "delivery.guarantee: exactly-once needs"},
		{"/dev/fd/3", exactlyOnce, "delivery.guarantee: exactly-once needs"},
		{"out/", "", `file: "out/" is a directory`},
		{"a\x00b", "", "file: a path can't hold"},
		{strings.Repeat("x", 256), "", "the limit is 255"},
	} {
		_, problems := class(t, "file").Build(map[string]string{"file": test.file, "delivery.guarantee": test.guarantee})
		if !strings.Contains(problems.Error(), test.want) {
			t.Errorf("file=%.20q gave %q, want %q", test.file, problems, test.want)
		}
	}
}

func TestATopicStaysInItsPathSegment(t *testing.T) {
	template, err := parseTemplate("/out/" + topicVariable + "/lines")
	must(t, err)
	topics := rapid.StringMatching(`([./%\x00\n2EFé]){1,5}`)
	rapid.Check(t, func(r *rapid.T) {
		a, b := topics.Draw(r, "a"), topics.Draw(r, "b")
		pathA, _ := template.path(a)
		pathB, _ := template.path(b)
		if inside, _ := filepath.Match("/out/[^.]*/lines", pathA); !inside || (pathA == pathB) != (a == b) {
			r.Fatalf("%q goes to %q, and %q to %q", a, pathA, b, pathB)
		}
	})
}

func TestATopicThatCannotNameAFileIsRejected(t *testing.T) {
	folder := t.TempDir()
	c := start(t, filepath.Join(folder, topicVariable), atLeastOnce)
	batch := c.batch("a:1", ":2", strings.Repeat("x", 256)+":3", ":4", "a:5")
	var rejected []int
	batch.Reject = func(_ context.Context, rejections ...connect.Rejection) error {
		for _, r := range rejections {
			rejected = append(rejected, r.Index)
		}
		return nil
	}
	if must(t, c.Write(t.Context(), batch)); !slices.Equal(rejected, []int{1, 2, 3}) {
		t.Errorf("rejected the records %v", rejected)
	}
	wantContent(t, filepath.Join(folder, "a"), "1\n5\n")
}

func TestOthersUnfinishedLinesAreEnded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	appendTo(t, path, "theirs")
	c := start(t, path, atLeastOnce)
	c.put("one")
	appendTo(t, path, "more")
	c.put("two")
	wantContent(t, path, "theirs\none\nmore\ntwo\n")
}

func TestRotationAndDeletion(t *testing.T) {
	for _, guarantee := range []string{atLeastOnce, exactlyOnce} {
		path := filepath.Join(t.TempDir(), "out")
		c := start(t, path, guarantee)
		c.put("one")
		must(t, os.Rename(path, path+".1"))
		c.put("two")
		wantContent(t, path+".1", "one\n")
		wantContent(t, path, "two\n")
		must(t, os.Remove(path))
		c.put("three")
		wantContent(t, path, "three\n")
		must(t, os.Truncate(path, 0))
		c.put("four")
		c.flush()
		wantContent(t, path, "four\n")
	}
}

func TestADeletedFolderIsMadeAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b", "out")
	c := start(t, path, atLeastOnce)
	c.put("one")
	must(t, os.RemoveAll(filepath.Dir(path)))
	c.put("two")
	c.flush()
	wantContent(t, path, "two\n")
}

func TestACleanStopLeavesNoJournal(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	leaving, staying := start(t, path, atLeastOnce), start(t, path, atLeastOnce)
	leaving.put("one")
	must(t, leaving.sink.Close())
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
	staying.crash(2, "two")
	must(t, staying.sink.Close())
	start(t, path, atLeastOnce)
	wantContent(t, path, "one\n")
}

func TestOpenFilesAreBounded(t *testing.T) {
	folder := t.TempDir()
	c := start(t, filepath.Join(folder, topicVariable), atLeastOnce)
	var lines []string
	for i := range 3 * maxOpenFiles {
		lines = append(lines, strconv.Itoa(i)+":line")
	}
	before, err := os.ReadDir("/dev/fd")
	must(t, err)
	c.put(lines...)
	c.put(lines...)
	if after, _ := os.ReadDir("/dev/fd"); len(after) > len(before)+maxOpenFiles+1 {
		t.Errorf("%d files are open, and %d were before", len(after), len(before))
	}
	c.flush()
	for i := range lines {
		wantContent(t, filepath.Join(folder, strconv.Itoa(i)), "line\nline\n")
	}
}

func TestAFailedSyncFailsEveryTaskThatWrote(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	first := start(t, path, atLeastOnce)
	second := connectTo(t, first.sink, testTask())
	first.put("one")
	second.put("two")

	out := first.sink.files.outputs[path]
	working := out.file
	out.file = nil // whose Sync fails
	_, firstErr := first.Flush(t.Context(), connect.Checkpoint{})
	out.file = working
	if _, secondErr := second.Flush(t.Context(), connect.Checkpoint{}); firstErr == nil || secondErr == nil {
		t.Errorf("the flushes gave %v and %v, want two errors", firstErr, secondErr)
	}
	connectTo(t, first.sink, testTask()).flush()
}

func TestAnAppendWaitsForTheFilesLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	c := start(t, path, atLeastOnce)
	theirs, err := os.Open(path)
	must(t, errors.Join(err, tryLock(theirs)))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := c.Write(ctx, c.batch("one")); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Write gave %v while the file was locked", err)
	}
	must(t, theirs.Close())
	c.put("two")
	wantContent(t, path, "two\n")
}

func TestAFolderThatTakesNoSideFiles(t *testing.T) {
	folder, err := os.MkdirTemp("", "file-test")
	must(t, err)
	defer func() { must(t, errors.Join(os.Chmod(folder, 0o700), os.RemoveAll(folder))) }()
	path := filepath.Join(folder, "out")
	appendTo(t, path, "theirs")
	must(t, errors.Join(os.Chmod(path, 0o666), os.Chmod(folder, 0o555)))
	if os.Geteuid() == 0 { // whom permissions don't bind
		const nobody = 65534
		must(t, syscall.Seteuid(nobody))
		defer func() { must(t, syscall.Seteuid(0)) }()
	}

	c := start(t, path, atLeastOnce)
	c.put("one")
	c.flush()
	wantContent(t, path, "theirs\none\n")
	if len(c.warnings) != 1 || c.warnings[0].Kind != "no_journal" {
		t.Errorf("the warnings are %v", c.warnings)
	}
	if _, err := build(t, path, exactlyOnce).Open(t.Context(), testTask()); !errors.Is(err, os.ErrPermission) {
		t.Errorf("exactly-once gave %v", err)
	}
}

func TestStandardOutput(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	stdout := os.Stdout
	os.Stdout = w
	c := start(t, "", atLeastOnce)
	os.Stdout = stdout
	c.put("one", "two")
	c.flush()
	must(t, errors.Join(c.sink.Close(), w.Close()))
	if got, _ := io.ReadAll(r); string(got) != "one\ntwo\n" {
		t.Errorf("got %q", got)
	}
}

func TestDevice(t *testing.T) {
	c := start(t, os.DevNull, atLeastOnce)
	c.put("one")
	if c.flush(); !isMissing(c.sink.journal.path) {
		t.Error("a device got a journal")
	}
	_, err := build(t, os.DevNull, exactlyOnce).Open(t.Context(), testTask())
	if _, ok := errors.AsType[connect.Problem](err); !ok {
		t.Errorf("exactly-once gave %v, want a config error", err)
	}
}

func TestFIFO(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	must(t, unix.Mkfifo(path, 0o600))
	s := build(t, path, atLeastOnce)
	if _, err := s.Open(t.Context(), testTask()); err == nil || !strings.Contains(err.Error(), "nothing is reading") {
		t.Fatalf("with no reader, Open gave %v", err)
	}
	openReader := func() *os.File {
		f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		must(t, errors.Join(err, unix.SetNonblock(int(f.Fd()), false)))
		return f
	}
	wantLine := func(lines *bufio.Reader, want string) {
		t.Helper()
		if got, err := lines.ReadString('\n'); got != want+"\n" {
			t.Fatalf("read %.20q and %v, want %.20q", got, err, want)
		}
	}

	// A write that is given up on still ends its line.
	reader, long := openReader(), strings.Repeat("x", 1<<20)
	c := connectTo(t, s, testTask())
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := c.Write(ctx, c.batch(long)); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("with a stalled reader, Write gave %v", err)
	}
	lines := bufio.NewReader(reader)
	wantLine(lines, long)
	c.put("one")
	wantLine(lines, "one")
	c.flush()

	must(t, reader.Close())
	if err := c.Write(t.Context(), c.batch("lost")); !errors.Is(err, unix.EPIPE) {
		t.Fatalf("after the reader left, Write gave %v", err)
	}
	reader = openReader()
	defer reader.Close()
	connectTo(t, s, testTask()).put("two")
	wantLine(bufio.NewReader(reader), "two")
}

func TestNoAllocationPerRecord(t *testing.T) {
	c := start(t, filepath.Join(t.TempDir(), topicVariable), atLeastOnce)
	batch := c.batch(slices.Repeat([]string{"a:one", "b:two"}, 500)...)
	if n := testing.AllocsPerRun(10, func() { must(t, c.Write(t.Context(), batch)) }); n > 30 {
		t.Errorf("a batch of %d records made %v allocations", len(batch.Records), n)
	}
}

func TestANewlineInAnUnescapedValueIsBad(t *testing.T) {
	for _, encode := range []encoder{appendRaw, appendJavaText} {
		r := &connect.Record{Value: connect.Data{Value: connect.StringValue("a\nb")}}
		if _, err := encode([]byte("line\n"), r); !errors.Is(err, errNewline) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnotherNameMustAdoptOrDropTheCursors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	start(t, path, exactlyOnce).put("one", "two")
	task := testTask()
	task.Connector = "renamed"
	c := connectTo(t, build(t, path, exactlyOnce), task)
	if cause := c.held[source].cause; connect.ScopeOf(cause) != connect.ConfigScope || !strings.Contains(cause.Error(), `"kafka_offset":2`) {
		t.Fatalf("got %v, want a refusal with the offset", cause)
	}
	for _, next := range []int64{2, 0} {
		must(t, c.sink.SetCursors(t.Context(), task, []connect.Cursor{{Partition: source, ClusterID: task.ClusterID, Next: next}}))
		if resume := c.assign(source); resume[source] != next || len(c.held) > 0 {
			t.Errorf("at offset %d it resumes at %v, and holds %v", next, resume, c.held)
		}
	}
}
