package sql

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// inspector plans records as a writer does, and asks the database what their
// rows would be once stored.
type inspector struct {
	*sink
	task    connect.Task
	conn    db.Conn
	planner *planner

	tables   map[string]*inspectedTable // by target
	views    map[viewKey]*view
	lastView *view
	used     []*view // in this batch

	outcomes []outcome // one for each record
	parts    []connect.Part
	bytes    []byte // of the outcomes' keys and parts
	item     connect.Item

	repairs *writer // nil until the first
}

// outcome is a record's item. Views work them out in an order of their own.
type outcome struct {
	action connect.Action
	target string // empty if it has no item
	key    []byte
	parts  []connect.Part
	err    error
}

func (s *sink) Inspect(ctx context.Context, task connect.Task) (connect.Inspector, error) {
	if s.op == db.Update {
		return nil, connect.ConfigError("insert.mode", "it is update, so the topics don't say which rows the table should have")
	}
	conn, err := s.database.Connect(ctx, false)
	if err != nil {
		return nil, err
	}
	settings := *s.settings
	settings.create = true // so that the rows of a dropped table count as missing
	in := &inspector{
		sink: s, task: task, conn: readOnly{conn, make(map[db.Name]*db.Table)},
		tables: make(map[string]*inspectedTable), views: make(map[viewKey]*view),
	}
	in.planner = newPlanner(newSink(&settings), in.conn, slog.New(slog.DiscardHandler), nil, &patience{conn: in.conn, full: s.lockTimeout})
	return in, nil
}

func (in *inspector) Expect(ctx context.Context, records []connect.Record, yield func(*connect.Item)) error {
	in.reset(len(records))
	for i := range records {
		if err := in.plan(ctx, &records[i], i); err != nil {
			return err
		}
	}
	for _, v := range in.used {
		if err := in.store(ctx, v, v.rows, v.records); err != nil {
			return v.shape.table.wrap(err)
		}
	}
	for i := range in.outcomes {
		if o := &in.outcomes[i]; o.target != "" || o.err != nil {
			in.item = connect.Item{Record: i, Target: o.target, Action: o.action, Key: o.key, Parts: o.parts, Err: o.err}
			yield(&in.item)
		}
	}
	return nil
}

func (in *inspector) reset(records int) {
	for _, v := range in.used {
		v.rows, v.records = nil, nil
	}
	in.used, in.parts, in.bytes = in.used[:0], in.parts[:0], slices.Grow(in.bytes[:0], 1) // an empty cell is not nil
	in.outcomes = slices.Grow(in.outcomes[:0], records)[:records]
	clear(in.outcomes)
	p := in.planner
	if p.round++; p.cached > maxCached {
		p.forget()
		clear(in.views)
	}
	p.arena.Reset()
}

// plan gives a record its outcome, or its row to a view.
func (in *inspector) plan(ctx context.Context, record *connect.Record, index int) error {
	p := in.planner
	p.rows, p.skips, p.keyChanges, p.roundings = p.rows[:0], p.skips[:0], p.keyChanges[:0], p.roundings[:0]
	err := p.planRecord(ctx, record, index)
	switch {
	case db.IsRefusal(err) || connect.ScopeOf(err) == connect.ConfigScope:
		in.outcomes[index] = outcome{action: connect.Refuse, err: err}
		if r, _ := p.route(record.Topic, connect.Data{}); cmp.Or(r, p.lastRoute) != nil {
			in.outcomes[index].target = targetOf(cmp.Or(r, p.lastRoute).table.name)
		}
		return nil
	case err != nil || len(p.rows) == 0:
		return err
	case p.rows[0].shape.truncates:
		in.outcomes[index] = outcome{action: connect.Clear, target: targetOf(p.rows[0].shape.table.name)}
		return nil
	}
	v, err := in.viewOf(ctx, p.rows[0].shape, p.lastRoute.last)
	if err != nil {
		return err
	}
	values, refusal := v.arrange(p.rows[0].values, &p.arena)
	if refusal != nil {
		in.outcomes[index] = outcome{action: connect.Refuse, target: v.table.target, err: refusal}
		return nil
	}
	if v.rows == nil {
		in.used = append(in.used, v)
	}
	v.rows, v.records = append(v.rows, values), append(v.records, index)
	return nil
}

// store fills in the records' outcomes. It halves the rows to find one that is refused.
func (in *inspector) store(ctx context.Context, v *view, rows [][]connect.Value, records []int) error {
	n := 0
	err := in.conn.Stored(ctx, &v.Statement, rows, func(cells [][]byte) {
		start, first := len(in.bytes), len(in.parts)
		in.bytes = v.table.appendKey(in.bytes, cells)
		key := in.bytes[start:]
		for i := v.Keys; i < len(cells); i++ {
			part := connect.Part{Name: v.Fields[i].Column.Name}
			if cells[i] != nil {
				in.bytes = append(in.bytes, cells[i]...)
				part.Content = in.bytes[len(in.bytes)-len(cells[i]):]
			}
			in.parts = append(in.parts, part)
		}
		in.outcomes[records[n]] = outcome{action: v.action, target: v.table.target, key: key, parts: in.parts[first:]}
		n++
	})
	switch half := len(rows) / 2; {
	case !db.IsRefusal(err):
		return err
	case half == 0:
		in.outcomes[records[0]] = outcome{action: connect.Refuse, target: v.table.target, err: err}
		return nil
	default:
		if err := in.store(ctx, v, rows[:half], records[:half]); err != nil {
			return err
		}
		return in.store(ctx, v, rows[half:], records[half:])
	}
}

func (in *inspector) Scan(ctx context.Context, target string, yield func(*connect.Item)) error {
	t := in.tables[target]
	if t == nil {
		return nil // no record gave it a row, so nothing says which columns to read
	}
	s := t.scan()
	var item connect.Item
	for _, f := range s.Fields[s.Keys:] {
		item.Parts = append(item.Parts, connect.Part{Name: f.Column.Name})
	}
	return in.conn.Scan(ctx, s, func(cells [][]byte) {
		item.Key = t.appendKey(item.Key[:0], cells)
		for i := range item.Parts {
			item.Parts[i].Content = cells[s.Keys+i]
		}
		yield(&item)
	})
}

func (in *inspector) Close() error {
	if in.repairs != nil {
		return errors.Join(in.repairs.Close(), in.conn.Close())
	}
	return in.conn.Close()
}
