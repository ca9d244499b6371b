package file

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// crash leaves what a worker does that dies when it has journalled the lines
// and appended n bytes of them.
func (c *client) crash(n int, lines ...string) {
	c.t.Helper()
	batch := c.batch(lines...)
	c.segmenter.split(batch)
	e := new(c.entry())
	must(c.t, c.sink.locked(c.t.Context(), c.task.Log, nil, func() (err error) {
		must(c.t, c.prepare(c.t.Context(), batch))
		if c.sink.exactlyOnce {
			e.change, err = c.advance(batch)
		}
		return errors.Join(err, c.sink.journal.write(e))
	}))
	for _, s := range e.segments {
		part := s.data[:min(n, len(s.data))]
		if n -= len(part); len(part) > 0 {
			appendTo(c.t, s.path, string(part))
		}
	}
}

func TestRestartAfterACrash(t *testing.T) {
	appends := func(text string) func(*testing.T, string) {
		return func(t *testing.T, path string) { appendTo(t, path, text) }
	}
	tests := []struct {
		name                     string
		landed                   int // of "one\ntwo\n", which follows "old\n"
		meanwhile                func(t *testing.T, path string)
		atLeastOnce, exactlyOnce string
	}{
		{"before the append", 0, nil, "old\n", "old\none\ntwo\n"},
		{"in a line", 6, nil, "old\n", "old\none\ntwo\n"},
		{"before the last newline", 7, nil, "old\n", "old\none\ntwo\n"},
		{"after the append", 8, nil, "old\none\ntwo\n", "old\none\ntwo\n"},
		{"before the append, then theirs", 0, appends("on and on"), "old\non and on\n", "old\non and on\none\ntwo\n"},
		{"in a line, then theirs", 6, appends("X"), "old\none\ntwX\n", "old\none\ntwX\ntwo\n"},
		{"between lines, then theirs", 4, appends("X\n"), "old\none\nX\n", "old\none\nX\ntwo\n"},
		{"after the append, then theirs", 8, appends("X"), "old\none\ntwo\nX\n", "old\none\ntwo\nX\n"},
		{"then rotated", 6, func(t *testing.T, path string) { must(t, os.Rename(path, path+".1")) }, "", "two\n"},
		{"then emptied", 6, func(t *testing.T, path string) { must(t, os.Truncate(path, 0)) }, "", "one\ntwo\n"},
		{
			"then replaced", 6,
			func(t *testing.T, path string) { must(t, os.WriteFile(path, []byte("their text"), 0o600)) },
			"their text\n", "their text\none\ntwo\n",
		},
	}
	for _, test := range tests {
		for guarantee, want := range map[string]string{atLeastOnce: test.atLeastOnce, exactlyOnce: test.exactlyOnce} {
			t.Run(test.name+", "+guarantee, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "out")
				c := start(t, path, guarantee)
				c.put("old")
				c.crash(test.landed, "one", "two")
				if test.meanwhile != nil {
					test.meanwhile(t, path)
				}
				c = start(t, path, guarantee)
				if guarantee == exactlyOnce && c.next != 3 {
					t.Errorf("it resumes at %d, want 3", c.next)
				}
				c.put("new")
				wantContent(t, path, want+"new\n")
			})
		}
	}
}

func TestAnotherConnectorFinishesTheBatch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	neighbour := start(t, path, atLeastOnce)
	start(t, path, exactlyOnce).crash(5, "one", "two")
	neighbour.put("theirs")
	wantContent(t, path, "one\ntwo\ntheirs\n")
	if c := start(t, path, exactlyOnce); c.next != 2 {
		t.Errorf("it resumes at %d, want 2", c.next)
	}
}

func TestATornJournalIsNoBatch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	c := start(t, path, exactlyOnce)
	c.crash(0, "one", "two")
	journal := content(t, c.sink.journal.path)
	must(t, os.WriteFile(c.sink.journal.path, []byte(strings.Replace(journal, "two", "\x00\x00\x00", 1)), 0o600))
	if c = start(t, path, exactlyOnce); c.next != 0 {
		t.Errorf("it resumes at %d, want 0", c.next)
	}
	wantContent(t, path, "")
}

func TestSideFilesThatCannotBeReadAreRefused(t *testing.T) {
	for _, test := range []struct{ kind, content, want string }{
		{"journal", "SWJRNL2\x01", "not a journal of version 1"},
		{"cursors", `{"version":2}` + "\n", "is of version 2"},
		{"cursors", `{"version":1}` + "\n???\n" + `{"version":1}` + "\n", "damaged at byte 14"},
	} {
		s := build(t, filepath.Join(t.TempDir(), "out"), exactlyOnce)
		appendTo(t, s.template.sideFile(test.kind), test.content)
		if _, err := s.Open(t.Context(), testTask()); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %q, Open gave %v, want %q", test.content, err, test.want)
		}
		wantContent(t, s.template.sideFile(test.kind), test.content)
	}
}

func TestCursorLogIsCompactedAndSurvivesATornLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	c, observer := start(t, path, exactlyOnce), build(t, path, exactlyOnce)
	many := make([]connect.Partition, 200)
	for i := range many {
		many[i] = connect.Partition{Topic: "many", Index: int32(i)}
	}
	for i := range 30 {
		_, err := c.Assign(t.Context(), many)
		must(t, err)
		c.put("line")
		appendTo(t, c.sink.cursors.path, `{"version":1,"seq`)
		cursors, err := observer.Cursors(t.Context(), testTask())
		if must(t, err); len(cursors) != 1 || cursors[0].Next != int64(i+1) {
			t.Fatalf("after %d records the cursors are %v", i+1, cursors)
		}
	}
	if n := strings.Count(content(t, c.sink.cursors.path), `"many"`); n > 2*len(many)+2*compactionSlack {
		t.Errorf("the log holds %d entries for %d cursors", n, len(many))
	}
}

func TestCrashesAcrossFilesLoseAndRepeatNothing(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		folder, want := t.TempDir(), map[string]string{}
		s := build(t, filepath.Join(folder, topicVariable), exactlyOnce)
		defer s.Close()
		for range rapid.IntRange(1, 3).Draw(r, "crashes") {
			lines := rapid.SliceOfN(rapid.StringMatching(`[abc]:[xy]{0,3}`), 1, 6).Draw(r, "lines")
			for _, line := range lines {
				want[line[:1]] += line[2:] + "\n"
			}
			connectTo(t, s, testTask()).crash(rapid.IntRange(0, 20).Draw(r, "landed"), lines...)
		}
		connectTo(t, s, testTask())
		for topic, text := range want {
			if got := content(t, filepath.Join(folder, topic)); got != text {
				r.Fatalf("%s holds %q, want %q", topic, got, text)
			}
		}
	})
}

// A limit on the size of files stops a write in mid-line, as a full disk does.
func TestFullDiskLeavesNoTornLine(t *testing.T) {
	for _, guarantee := range []string{atLeastOnce, exactlyOnce} {
		path := filepath.Join(t.TempDir(), "out")
		old := strings.Repeat("old\n", 1<<20) // so that the test's other files stay below the limit
		appendTo(t, path, old)
		c := start(t, path, guarantee)

		var before unix.Rlimit
		must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &before))
		must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(len(old) + 6), Max: before.Max}))
		err := c.Write(t.Context(), c.batch("one", "two"))
		must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &before))
		if !errors.Is(err, unix.EFBIG) {
			t.Fatalf("Write gave %v, want the disk's error", err)
		}
		wantContent(t, path, old)

		if c = connectTo(t, c.sink, testTask()); c.next == 0 {
			c.put("one", "two")
		}
		wantContent(t, path, old+"one\ntwo\n")
	}
}

const childEnv = "FILE_TEST_CHILD"

func numbered(connector string, n int64) string {
	return fmt.Sprintf("%s %d %s", connector, n, strings.Repeat("-", 200))
}

// writeUntilKilled is the life of a child process.
func writeUntilKilled(t *testing.T, connector, path string) {
	task := testTask()
	task.Connector = connector
	c := connectTo(t, build(t, path, connector), task)
	for parent := os.Getppid(); os.Getppid() == parent; {
		lines := make([]string, 2000)
		for i := range lines {
			lines[i] = numbered(connector, c.next+int64(i))
		}
		c.put(lines...)
		fmt.Println("wrote")
	}
}

// TestKill runs a connector of each guarantee on one file, in two processes.
func TestKill(t *testing.T) {
	if connector, path, isChild := strings.Cut(os.Getenv(childEnv), " "); isChild {
		writeUntilKilled(t, connector, path)
		return
	}
	path := filepath.Join(t.TempDir(), "out")
	for round := range 12 {
		var children []*exec.Cmd
		for _, connector := range []string{exactlyOnce, atLeastOnce} {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKill$")
			child.Env = append(os.Environ(), childEnv+"="+connector+" "+path)
			stdout, err := child.StdoutPipe()
			must(t, errors.Join(err, child.Start()))
			if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "wrote\n" {
				t.Fatalf("the child said %q", line)
			}
			children = append(children, child)
		}
		time.Sleep(time.Duration(round) * 700 * time.Microsecond)
		for _, child := range children {
			must(t, child.Process.Kill())
			if err := child.Wait(); child.ProcessState.Exited() {
				t.Fatalf("the child ended by itself: %v", err)
			}
		}
	}

	task := testTask()
	task.Connector = exactlyOnce
	cursor, seen := connectTo(t, build(t, path, exactlyOnce), task).next, int64(0)
	for line := range strings.Lines(content(t, path)) {
		words := append(strings.Fields(line), "", "")
		n, _ := strconv.ParseInt(words[1], 10, 64)
		if words[0] == exactlyOnce {
			n = seen
			seen++
		}
		if want := numbered(words[0], n) + "\n"; line != want {
			t.Fatalf("found the line %q, want %q", line, want)
		}
	}
	if seen != cursor || seen == 0 {
		t.Errorf("the file holds %d records, and the cursor is at %d", seen, cursor)
	}
}

func FuzzParseEntry(f *testing.F) {
	template, err := parseTemplate("/out/" + topicVariable)
	must(f, err)
	for _, change := range []*cursorChange{nil, {Version: 1, Sequence: 1}} {
		e := entry{segments: []segment{{topic: "a", data: []byte("x\n")}}, data: []byte("x\n"), change: change}
		f.Add(append(e.appendHead(nil), e.data...))
	}
	f.Fuzz(func(t *testing.T, journal []byte) {
		e, err := parseEntry(journal, template)
		if err != nil {
			return
		}
		for _, s := range e.segments {
			if filepath.Dir(s.path) != "/out" || s.done > int64(len(s.data)) {
				t.Fatalf("parsed the segment %+v", s)
			}
		}
		if _, err := parseEntry(append(e.appendHead(nil), e.data...), template); err != nil {
			t.Fatalf("the entry does not survive being written again: %v", err)
		}
	})
}

// The first version of the format, which every later build must read.
func TestStoredCursorsAreResumed(t *testing.T) {
	s := build(t, filepath.Join(t.TempDir(), "out"), exactlyOnce)
	appendTo(t, s.cursors.path, `{"version":1,"sequence":3,"cursors":[{"connector":"test","topic":"t","partition":0,`+
		`"topic_id":"AQAAAAAAAAAAAAAAAAAAAA","cluster_id":"c","next":9,"owner":"N"}]}`+"\n")
	c := connectTo(t, s, testTask())
	cursors, err := s.Cursors(t.Context(), testTask())
	if err != nil || c.next != 9 || len(cursors) != 1 || cursors[0].TopicID != (connect.TopicID{1}) {
		t.Errorf("it resumes at %d, with the cursors %v: %v", c.next, cursors, err)
	}
}
