// Sinkworker-plugin-csv is a sink plugin of class "csv". At each flush it drops
// a finished CSV file into a folder, for a spreadsheet or a bulk loader.
//
// Build it into a folder on the worker's plugin.path:
//
//	go build -o plugins/ ./examples/sinkworker-plugin-csv
package main

import (
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin"
)

func main() { plugin.Serve(class()) }

func class() connect.Class[connect.Sink] {
	return connect.Class[connect.Sink]{
		Name: "csv",
		Help: "Drops a CSV file with the latest records into a directory at each flush.",
		Keys: connect.Keys{
			{Name: "folder", Type: connect.StringKey, Required: true, Help: "Where the files go. It is created if it is missing."},
			{Name: "columns", Type: connect.ListKey, Required: true, Help: "The value's fields to write. A missing or null one is empty."},
		},
		New: func(cfg *connect.Config) (connect.Sink, error) {
			return &sink{folder: cfg.String("folder"), columns: cfg.List("columns")}, nil
		},
	}
}

type sink struct {
	folder  string
	columns []string
}

// Open, like every call, reports an outage with a plain error. The worker then
// backs off and starts again from the last flush, so nothing here retries.
func (s *sink) Open(context.Context, connect.Task) (connect.Writer, error) {
	return &writer{sink: s, row: make([]string, len(s.columns))}, os.MkdirAll(s.folder, 0o777)
}

type writer struct {
	*sink
	draft *os.File // hidden until it is complete; nil while there are no rows
	csv   *csv.Writer
	row   []string
	text  []byte
}

// Assign names no offsets, so reading starts at the consumer group's.
func (w *writer) Assign(context.Context, []connect.Partition) (connect.Offsets, error) {
	return nil, nil
}

func (w *writer) Write(ctx context.Context, batch *connect.Batch) error {
	var rejections []connect.Rejection
	for i := range batch.Records {
		value := batch.Records[i].Value
		if value.Value.IsNull() {
			continue // a tombstone has no row
		}
		if err := w.fillRow(value); err != nil {
			rejections = append(rejections, connect.Rejection{Index: i, Err: err})
		} else if err := w.writeRow(); err != nil {
			return err
		}
	}
	if len(rejections) > 0 {
		return batch.Reject(ctx, rejections...)
	}
	return nil
}

func (w *writer) fillRow(value connect.Data) error {
	if t := value.Value.Type(); t != connect.Struct && t != connect.Map {
		return fmt.Errorf("a value of type %s has no fields to make a row of", t)
	}
	w.text = w.text[:0]
	for i, column := range w.columns {
		cell, _ := value.Field(column)
		if t := cell.Value.Type(); t == connect.String || t == connect.Null {
			w.row[i] = cell.Value.Text() // borrowed, but written before Write returns
			continue
		}
		from := len(w.text)
		var err error
		if w.text, err = cell.AppendJSON(w.text, connect.JSONOptions{NumericDecimals: true}); err != nil {
			return fmt.Errorf("field %s: %w", column, err)
		}
		w.row[i] = connect.BorrowedString(w.text[from:]).Text()
	}
	return nil
}

func (w *writer) writeRow() error {
	if w.draft == nil {
		draft, err := os.Create(filepath.Join(w.folder, "."+rand.Text()+".draft"))
		if err != nil {
			return err
		}
		w.draft, w.csv = draft, csv.NewWriter(draft)
		if err := w.csv.Write(w.columns); err != nil {
			return err
		}
	}
	return w.csv.Write(w.row)
}

// Flush makes the rows durable before it says so: the worker commits what it returns.
func (w *writer) Flush(_ context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	if w.draft == nil {
		return c.Written, nil
	}
	w.csv.Flush()
	if err := errors.Join(w.csv.Error(), w.draft.Sync(), w.draft.Close()); err != nil {
		return nil, err
	}
	name := time.Now().UTC().Format("20060102T150405.000000Z") + "-" + rand.Text()[:8] + ".csv"
	if err := os.Rename(w.draft.Name(), filepath.Join(w.folder, name)); err != nil {
		return nil, err
	}
	w.draft = nil
	folder, err := os.Open(w.folder)
	if err != nil {
		return nil, err
	}
	return c.Written, errors.Join(folder.Sync(), folder.Close())
}

// Close drops the rows that were not flushed. The worker reads them again.
func (w *writer) Close() error {
	if w.draft == nil {
		return nil
	}
	w.draft.Close()
	return os.Remove(w.draft.Name())
}
