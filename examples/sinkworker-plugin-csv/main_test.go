package main

import (
	"encoding/csv"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
)

const executable = "sinkworker-plugin-csv"

// TestMain lets the test binary stand in for the plugin's.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == executable {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestInProcess(t *testing.T) { runSuite(t, class()) }

func TestOutOfProcess(t *testing.T) {
	self, err := os.Executable()
	folder := t.TempDir()
	must(t, errors.Join(err, os.Symlink(self, filepath.Join(folder, executable))))
	classes := plugin.Discover(t.Context(), []string{folder}, slog.Default())
	if len(classes) != 1 {
		t.Fatalf("found %d classes, want 1", len(classes))
	}
	runSuite(t, classes[0])
}

func runSuite(t *testing.T, class connect.Class[connect.Sink]) {
	sinktest.Run(t, func(t *testing.T) sinktest.Destination {
		folder := filepath.Join(t.TempDir(), "out")
		return sinktest.Destination{
			Class: &class,
			Props: map[string]string{"folder": folder, "columns": "id, text"},
			Read: func() (rows []sinktest.Row) {
				for _, cells := range readFolder(t, folder) {
					id, err := strconv.ParseInt(cells[0], 10, 64)
					must(t, err)
					rows = append(rows, sinktest.Row{ID: id, Text: cells[1]})
				}
				return rows
			},
			Break: func() { must(t, errors.Join(os.Rename(folder, folder+".away"), os.WriteFile(folder, nil, 0o600))) },
			Mend:  func() { must(t, errors.Join(os.Remove(folder), os.Rename(folder+".away", folder))) },
			Spoil: func(r *connect.Record) { r.Value = connect.Data{Value: connect.StringValue("no fields")} },
		}
	})
}

func TestSchemalessValues(t *testing.T) {
	folder, text := t.TempDir(), connect.StringValue
	w, err := (&sink{folder, []string{"tags", "absent", "name"}}).Open(t.Context(), connect.Task{})
	must(t, err)
	object := connect.MapValue([]connect.Value{text("name"), text("a,b"), text("tags"), connect.ArrayValue([]connect.Value{text("x")})})
	must(t, w.Write(t.Context(), &connect.Batch{Records: []connect.Record{{Value: connect.Data{Value: object}}}}))
	_, err = w.Flush(t.Context(), connect.Checkpoint{})
	must(t, err)
	if rows, want := readFolder(t, folder), []string{`["x"]`, "", "a,b"}; len(rows) != 1 || !slices.Equal(rows[0], want) {
		t.Errorf("got %q, want %q", rows, want)
	}
}

// readFolder returns the rows of every file, without the headers.
func readFolder(t *testing.T, folder string) (rows [][]string) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.csv"))
	must(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		must(t, err)
		lines, err := csv.NewReader(strings.NewReader(string(content))).ReadAll()
		must(t, err)
		rows = append(rows, lines[1:]...)
	}
	return rows
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
