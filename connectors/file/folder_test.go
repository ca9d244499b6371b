package file

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
)

func folderDestination(props map[string]string) func(*testing.T) sinktest.Destination {
	return func(t *testing.T) sinktest.Destination {
		t.Parallel()
		root := filepath.Join(t.TempDir(), "out")
		all := map[string]string{"folder": root, "flush.size": "7", "behavior.on.null.values": "ignore"}
		maps.Copy(all, props)
		staging := filepath.Join(root, stagingFolder)
		return sinktest.Destination{
			Class: class(t, "file"), Props: all, Order: sinktest.Appended,
			Read:  func() []sinktest.Row { return readFolder(t, root) },
			Spoil: func(r *connect.Record) { r.Topic = "../outside" },
			Drop:  func(r *connect.Record) { r.Value = connect.Data{} },
			Break: func() { block(t, staging) },
			Mend:  func() { unblock(t, staging) },

			BreakTopic:  func(topic string) { block(t, filepath.Join(root, topic)) },
			MendTopic:   func(topic string) { unblock(t, filepath.Join(root, topic)) },
			FullCursors: true,
		}
	}
}

func readFolder(t *testing.T, root string) (rows []sinktest.Row) {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if strings.HasPrefix(entry.Name(), stagingFolder) && entry.IsDir() {
			return fs.SkipDir
		}
		switch filepath.Ext(path) {
		case ".parquet":
			read, err := parquet.ReadFile[struct {
				ID   int64  `parquet:"id"`
				Text string `parquet:"text"`
			}](path)
			for _, row := range read {
				rows = append(rows, sinktest.Row(row))
			}
			return err
		case ".json":
			content, err := os.ReadFile(path)
			for line := range bytes.Lines(content) {
				var row sinktest.Row
				if err := json.Unmarshal(line, &row); err != nil {
					return err
				}
				rows = append(rows, row)
			}
			return err
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestFolderAtLeastOnce(t *testing.T) {
	sinktest.Run(t, folderDestination(map[string]string{"format": "jsonl"}))
}

func TestFolderExactlyOnce(t *testing.T) {
	sinktest.RunExactlyOnce(t, folderDestination(map[string]string{"format": "parquet"}))
}

func TestFolderRemovesOnlyDeadDrafts(t *testing.T) {
	store := &folderStore{root: t.TempDir()}
	if err := store.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	kept := map[string]bool{draftPrefix + "dead": false, draftPrefix + "live": true, uploadPrefix("a") + "1": true}
	for id := range kept {
		f, err := store.newStaged(id)
		if err == nil && id == draftPrefix+"live" {
			err = tryLock(f)
		}
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
	}
	if err := store.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	for id, want := range kept {
		if got := !isMissing(store.staged(id)); got != want {
			t.Errorf("%s was kept: %t, want %t", id, got, want)
		}
	}
}

func TestFolderRejectsANameTooLongForAFile(t *testing.T) {
	sink, _ := class(t, "file").Build(map[string]string{"folder": t.TempDir()})
	w, err := sink.Open(t.Context(), connect.Task{})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	p := connect.Partition{Topic: strings.Repeat("t", 249)}
	if _, err := w.Assign(t.Context(), []connect.Partition{p}); err != nil {
		t.Fatal(err)
	}
	err = w.Write(t.Context(), &connect.Batch{
		Records: []connect.Record{{Origin: p, Topic: p.Topic, Value: connect.Data{Value: connect.BoolValue(true)}}},
		Reject:  func(_ context.Context, rejections ...connect.Rejection) error { return rejections[0].Err },
	})
	if err == nil || !strings.Contains(err.Error(), "longer than 255 bytes") {
		t.Errorf("got %v, want the record rejected", err)
	}
}

func TestFolderConfig(t *testing.T) {
	for want, props := range map[string]map[string]string{
		"format: parquet files can't be appended to":  {"file": "a", "format": "parquet"},
		"folder: it can't be set together with file":  {"file": "a", "folder": "b"},
		"format: with folder it must be":              {"folder": "b", "format": "record"},
		"flush.size: it has no effect without folder": {"file": "a", "flush.size": "3"},
	} {
		if _, problems := class(t, "file").Build(props); !strings.Contains(problems.Error(), want) {
			t.Errorf("%v gave %q, want %q", props, problems.Error(), want)
		}
	}
}
