package file

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/reserved"
)

var bystander = connect.Partition{Topic: "other"}

// withBystander adds a record of another partition, which feeds the file "other".
func withBystander(batch *connect.Batch, offset int64, line string) *connect.Batch {
	r := connect.Record{Origin: bystander, Offset: offset, Topic: bystander.Topic}
	r.Value.Value = connect.StringValue(line)
	batch.Records, batch.Next[bystander] = append(batch.Records, r), offset+1
	return batch
}

func (c *client) wantOnlyHeld(next int64, cause string) {
	c.t.Helper()
	if h, found := c.held[source]; len(c.held) != 1 || !found || h.next != next || !strings.Contains(h.cause.Error(), cause) {
		c.t.Fatalf("the holds are %v, want only %s at %d, for %q", c.held, source, next, cause)
	}
}

func lockByOthers(t *testing.T, path string) *os.File {
	theirs, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	must(t, errors.Join(err, tryLock(theirs)))
	return theirs
}

func TestARoutedPartitionStopsAtItsFirstRecordForABrokenFile(t *testing.T) {
	for _, guarantee := range []string{atLeastOnce, exactlyOnce} {
		folder := t.TempDir()
		block(t, filepath.Join(folder, "b"))
		c := start(t, filepath.Join(folder, topicVariable, "out"), guarantee)
		c.assign(bystander)
		must(t, c.Write(t.Context(), withBystander(c.batch("a:0", "b:1", "a:2"), 0, "x")))
		c.wantOnlyHeld(1, "not a directory")
		wantContent(t, filepath.Join(folder, "a/out"), "0\n")
		wantContent(t, filepath.Join(folder, "other/out"), "x\n")

		unblock(t, filepath.Join(folder, "b"))
		c.next = 1
		c.put("b:1", "a:2")
		wantContent(t, filepath.Join(folder, "a/out"), "0\n2\n")
		wantContent(t, filepath.Join(folder, "b/out"), "1\n")
	}
}

func TestATopicThatLeadsToTheWorkersFilesIsHeld(t *testing.T) {
	folder := t.TempDir()
	reserved.Kind{Name: "the worker's state directory"}.Add(filepath.Join(folder, "state"))
	c := start(t, filepath.Join(folder, topicVariable, "connectors.json"), exactlyOnce)
	c.assign(bystander)
	must(t, c.Write(t.Context(), withBystander(c.batch("a:0", "state:1"), 0, "x")))
	c.wantOnlyHeld(1, "state directory")
	if !isMissing(filepath.Join(folder, "state")) {
		t.Error("the folder was made")
	}
}

// A lock lets a file be opened, and so fails it after others have taken their lines.
func TestLinesPastAFailedAppendAreTakenBack(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	theirs := lockByOthers(t, filepath.Join(folder, "b"))
	c := start(t, filepath.Join(folder, topicVariable), atLeastOnce)
	must(t, c.Write(t.Context(), withBystander(c.batch("a:0", "b:1", "a:2"), 0, "x")))
	c.wantOnlyHeld(1, errLockHeld.Error())

	must(t, theirs.Close())
	c.next = 1
	c.put("b:1", "a:2")
	for name, want := range map[string]string{"a": "0\n2\n", "b": "1\n", "other": "x\n"} {
		wantContent(t, filepath.Join(folder, name), want)
	}
}

func TestAJournalledSegmentWaitsForItsFileAlone(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	path := filepath.Join(folder, topicVariable)
	theirs := lockByOthers(t, filepath.Join(folder, "b"))
	c := start(t, path, exactlyOnce)
	c.assign(bystander)
	must(t, c.Write(t.Context(), withBystander(c.batch("a:0", "b:1", "a:2"), 0, "x")))
	c.wantOnlyHeld(connect.NoOffset, errLockHeld.Error())

	c = start(t, path, exactlyOnce)
	if resume := c.assign(source, bystander); resume[bystander] != 1 {
		t.Fatalf("after a restart it resumes at %v", resume)
	}
	c.wantOnlyHeld(connect.NoOffset, errLockHeld.Error())
	must(t, c.Write(t.Context(), withBystander(&connect.Batch{Next: connect.Offsets{}}, 1, "y")))

	must(t, theirs.Close())
	if resume := c.assign(source); resume[source] != 3 || len(c.held) > 0 || !isMissing(c.sink.backlog) {
		t.Errorf("after the repair it resumes at %v, with the holds %v", resume, c.held)
	}
	for name, want := range map[string]string{"a": "0\n2\n", "b": "1\n", "other": "x\ny\n"} {
		wantContent(t, filepath.Join(folder, name), want)
	}
}

func TestACrashBeforeABrokenFileLocksNothingElse(t *testing.T) {
	for _, after := range []string{atLeastOnce, exactlyOnce} {
		folder := t.TempDir()
		path := filepath.Join(folder, topicVariable, "out")
		start(t, path, exactlyOnce).crash(6, "b:one", "b:two", "a:three")
		block(t, filepath.Join(folder, "b"))

		c := start(t, path, after)
		c.wantOnlyHeld(connect.NoOffset, "not a directory")
		wantContent(t, filepath.Join(folder, "a/out"), "three\n")
		if cursors, err := c.sink.Cursors(t.Context(), testTask()); err != nil || len(cursors) != 1 || cursors[0].Next != 3 {
			t.Errorf("the cursors are %v: %v", cursors, err)
		}

		unblock(t, filepath.Join(folder, "b"))
		c.assign(source)
		c.next = 3
		c.put("b:four")
		wantContent(t, filepath.Join(folder, "b/out"), "one\ntwo\nfour\n")
	}
}

func TestAHurryEndsTheWaitForALock(t *testing.T) {
	for _, guarantee := range []string{atLeastOnce, exactlyOnce} {
		path := filepath.Join(t.TempDir(), "out")
		c := start(t, path, guarantee)
		theirs := lockByOthers(t, c.sink.journal.path)
		batch, hurry := c.batch("one"), make(chan struct{})
		batch.Hurry = hurry
		close(hurry)
		if must(t, c.Write(t.Context(), batch)); batch.Next[source] != 0 || len(c.held) > 0 {
			t.Errorf("%s: the batch ends at %v, with the holds %v", guarantee, batch.Next, c.held)
		}
		must(t, theirs.Close())
		wantContent(t, path, "")
	}
}

func TestChangingTheGuaranteeKeepsEveryLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	start(t, path, exactlyOnce).crash(5, "one", "two")
	c := start(t, path, atLeastOnce)
	c.put("three")
	c.crash(5, "four")

	c = start(t, path, exactlyOnce)
	if c.next != 2 {
		t.Errorf("the cursor is at %d, want 2", c.next)
	}
	c.next = 4 // the consumer group is ahead of it
	c.put("five")
	if c = start(t, path, exactlyOnce); c.next != 5 {
		t.Errorf("the cursor is at %d, want 5", c.next)
	}
	wantContent(t, path, "one\ntwo\nthree\nfour\nfive\n")
}

func TestListingCursorsCreatesNothing(t *testing.T) {
	for key, name := range map[string]string{fileKey: "new/out", folderKey: "new"} {
		for _, guarantee := range []string{atLeastOnce, exactlyOnce} {
			folder := t.TempDir()
			s, problems := class(t, "file").Build(map[string]string{key: filepath.Join(folder, name), "delivery.guarantee": guarantee})
			must(t, problems.Err())
			cursors, err := s.(connect.CursorStore).Cursors(t.Context(), testTask())
			if made, _ := os.ReadDir(folder); err != nil || len(cursors)+len(made) > 0 {
				t.Errorf("%s, %s: the cursors are %v, and it made %v: %v", key, guarantee, cursors, made, err)
			}
		}
	}
}

func TestOnlyTheTopicIsFilledIn(t *testing.T) {
	for _, path := range []string{"/a/${other}/${topic}", "/a/${/${topic}", "/a/$${topic}", "/a/${}/${topic"} {
		template, err := parseTemplate(path)
		must(t, err)
		if got, _ := template.path("t"); got != strings.ReplaceAll(path, topicVariable, "t") {
			t.Errorf("%s gives %s", path, got)
		}
	}
}
