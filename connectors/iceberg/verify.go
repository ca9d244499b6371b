package iceberg

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/lake"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/rows"
)

// inspector routes and converts as a writer does, and commits nothing.
type inspector struct {
	*writer
	item connect.Item
}

func (s *sink) Inspect(_ context.Context, task connect.Task) (connect.Inspector, error) {
	return &inspector{writer: s.newWriter(task)}, nil
}

func (in *inspector) Expect(ctx context.Context, records []connect.Record, yield func(*connect.Item)) error {
	in.round++
	for i := range records {
		m, targets, err := in.foresee(ctx, &records[i])
		if _, ofTable := errors.AsType[*tableError](err); ofTable {
			return err
		} else if err != nil {
			yield(&connect.Item{Record: i, Action: connect.Refuse, Err: err})
		}
		for _, t := range targets {
			in.item.Record, in.item.Target, in.item.Action = i, t.name, connect.Add
			if m.deletes {
				in.item.Action = connect.Delete
			} else if in.upserts {
				in.item.Action = connect.Put
			}
			if err := t.change.Describe(&in.item); err != nil {
				return err
			}
			yield(&in.item)
		}
	}
	return nil
}

// foresee returns a record's tables, each with its change.
func (in *inspector) foresee(ctx context.Context, r *connect.Record) (m mutation, targets []*target, err error) {
	m, names, err := in.route(r)
	if err != nil {
		return m, nil, err
	}
	for _, name := range names {
		t := in.target(name)
		if t.layout == nil {
			if err := in.layOutForReading(ctx, t, r, m); err != nil {
				return m, nil, err
			}
		}
		switch {
		case t.layout == nil:
			continue
		case m.deletes:
			err = t.change.Delete(t.layout, m.row)
		default:
			err = t.change.Put(t.layout, m.row)
		}
		if err != nil && !m.deletes && in.evolve {
			if grown, _ := in.grow(t.layout.Schema, t.layout.Schema.HighestFieldID(), t.layout.Spec, m.row); grown != nil {
				err = connect.ConfigError(keyEvolve, "the table %s would be changed for it: %v", name, err)
			}
		}
		if err != nil {
			return m, nil, err
		}
		targets = append(targets, t)
	}
	return m, targets, nil
}

// layOutForReading gives a missing table the layout that it would be made with.
func (in *inspector) layOutForReading(ctx context.Context, t *target, r *connect.Record, m mutation) (err error) {
	switch err := in.refresh(ctx, t); {
	case err == nil:
		return in.layOut(t, r.Key)
	case !errors.Is(err, lake.ErrNoTable):
		return t.blame(err)
	case !in.create:
		return in.missing(t)
	case m.deletes:
		return nil
	}
	t.layout, err = in.plan(t, r.Key, m.row)
	return err
}

func (in *inspector) Scan(ctx context.Context, name string, yield func(*connect.Item)) error {
	t := in.target(name)
	defer t.forgetMetadata()
	if err := in.load(ctx, t); errors.Is(err, lake.ErrNoTable) {
		return nil
	} else if err != nil {
		return t.blame(err)
	}
	if err := in.layOut(t, connect.Data{}); err != nil {
		return err
	}
	var change rows.Change
	var item connect.Item
	return t.blame(t.table.Scan(ctx, t.branch, func(batch *array.Struct) error {
		for i := range batch.Len() {
			if err := change.Read(t.layout, batch, i); err != nil {
				return err
			}
			if err := change.Describe(&item); err != nil {
				return err
			}
			yield(&item)
		}
		return nil
	}))
}
