package sinktest

import (
	"context"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// memoryInspector takes all rows for one target. Its use loads and saves them.
type memoryInspector struct {
	*memory
	use func(func() error) error
}

func (s *memorySink) Inspect(context.Context, connect.Task) (connect.Inspector, error) {
	for _, c := range s.cursors {
		if s.flaw == "fences when it verifies" {
			c.epoch++
		}
	}
	return memoryInspector{s.memory, func(work func() error) error { return work() }}, nil
}

func (s storedSink) Inspect(context.Context, connect.Task) (connect.Inspector, error) {
	return memoryInspector{s.memory, s.stored.use}, nil
}

func (in memoryInspector) item(row Row) *connect.Item {
	if in.flaw == "verifies only keys" {
		row.Text = ""
	}
	return &connect.Item{Target: "rows", Key: strconv.AppendInt(nil, row.ID, 10), Parts: []connect.Part{{Name: "text", Content: []byte(row.Text)}}}
}

func rowOf(r connect.Record) Row {
	fields := r.Value.Value.Items()
	return Row{fields[0].Int(), strings.Clone(fields[1].Text())}
}

func (in memoryInspector) Expect(_ context.Context, records []connect.Record, yield func(*connect.Item)) error {
	for i, r := range records {
		item := in.item(rowOf(r))
		item.Record = i
		yield(item)
	}
	return nil
}

func (in memoryInspector) Scan(_ context.Context, _ string, yield func(*connect.Item)) error {
	return in.use(func() error {
		for i, row := range in.rows {
			if i > 0 || in.flaw != "overlooks a row" {
				yield(in.item(row))
			}
		}
		return nil
	})
}

func (in memoryInspector) Repair(_ context.Context, _ []connect.Removal, records []connect.Record, confirm func() error) error {
	if err := confirm(); err != nil && in.flaw != "repairs unconfirmed" {
		return err
	}
	return in.use(func() error {
		for _, r := range records {
			in.rows = append(in.rows, rowOf(r))
		}
		return nil
	})
}

func (memoryInspector) Close() error { return nil }
