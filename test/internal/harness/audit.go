package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Report lists the numbers that an [Audit] found fault with.
type Report struct {
	Missing    []int64
	Repeated   []int64 // once for each extra copy
	Foreign    []int64 // outside the range
	Disordered []int64 // first seen after a higher number of their lane
}

// Audit compares what a sink holds, in the order written, with the numbers from start up to end.
func Audit(got []Numbered, start, end int64) Report {
	var r Report
	seen := make([]bool, end-start)
	highest := map[string]int64{}
	for _, record := range got {
		switch n := record.N; {
		case n < start || n >= end:
			r.Foreign = append(r.Foreign, n)
		case seen[n-start]:
			r.Repeated = append(r.Repeated, n)
		default:
			seen[n-start] = true
			if record.Lane != "" && n < highest[record.Lane] {
				r.Disordered = append(r.Disordered, n)
			}
			highest[record.Lane] = max(n, highest[record.Lane])
		}
	}
	for i, ok := range seen {
		if !ok {
			r.Missing = append(r.Missing, start+int64(i))
		}
	}
	return r
}

// AuditNumbers is Audit for a sink that keeps no order, such as a table.
func AuditNumbers(got []int64, start, end int64) Report {
	records := make([]Numbered, len(got))
	for i, n := range got {
		records[i].N = n
	}
	return Audit(records, start, end)
}

// Complete returns an error if a number is missing.
func (r Report) Complete() error { return fault("missing", r.Missing) }

// AtLeastOnce returns an error for any fault but a repeat.
func (r Report) AtLeastOnce() error {
	return errors.Join(r.Complete(), fault("foreign", r.Foreign), fault("out of order", r.Disordered))
}

// ExactlyOnce returns an error for any fault.
func (r Report) ExactlyOnce() error {
	return errors.Join(r.AtLeastOnce(), fault("repeated", r.Repeated))
}

func fault(kind string, numbers []int64) error {
	if len(numbers) == 0 {
		return nil
	}
	return fmt.Errorf("%d %s, starting with %v", len(numbers), kind, numbers[:min(len(numbers), 10)])
}

// ReadNumbered reads the JSON lines of the files that match a glob. It passes over an unfinished last line, which
// may still be being written, and fails the test on any other that is not a numbered record.
func ReadNumbered(t T, glob string) []Numbered {
	t.Helper()
	records, err := TryReadNumbered(glob)
	Check(t, err)
	return records
}

// WaitNumbered waits until the files that match a glob hold each number from start up to end, and audits them.
func WaitNumbered(t T, glob string, start, end int64) (report Report) {
	t.Helper()
	Retry(t, "the records in "+glob, func() error {
		records, err := TryReadNumbered(glob) // may catch a sink cutting its file back
		report = Audit(records, start, end)
		return errors.Join(err, report.Complete())
	})
	return report
}

// TryReadNumbered is ReadNumbered for files that a sink may be cutting back just now.
func TryReadNumbered(glob string) ([]Numbered, error) {
	paths, err := filepath.Glob(glob)
	if err != nil {
		return nil, err
	}
	var records []Numbered
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
			record := Numbered{N: -1}
			if err := json.Unmarshal(line, &record); err != nil || record.N < 0 {
				return nil, fmt.Errorf("%s holds a line that is not a numbered record: %.200q", path, line)
			}
			records = append(records, record)
		}
	}
	return records, nil
}
