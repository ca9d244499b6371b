package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/lake"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/rows"
)

// target is one table, as one writer sees it.
type target struct {
	tableSettings
	name  string
	scope scope

	table    *lake.Table // nil unless it was needed since the last commit, as it is large
	id       uuid.UUID
	loadedIn int   // the Write that last loaded it
	failure  error // of that load

	layout  *rows.Layout
	grownTo *connect.Schema // the last for which the table was given columns
	claims  map[connect.Partition]*claim
	pending rows.Pending
	change  rows.Change
}

// tableError is trouble that no record is to blame for.
type tableError struct {
	table string
	err   error
}

func (e *tableError) Error() string { return "table " + e.table + ": " + e.err.Error() }
func (e *tableError) Unwrap() error { return e.err }

func (t *target) blame(err error) error {
	if err == nil {
		return nil
	}
	return &tableError{t.name, err}
}

func (w *writer) target(name string) *target {
	t := w.targets[name]
	if t == nil {
		t = &target{
			tableSettings: w.of(name), name: name, scope: w.scopeOf(w.task, name),
			claims: make(map[connect.Partition]*claim), pending: rows.Pending{Pool: w.pool},
		}
		w.targets[name] = t
	}
	return t
}

func (t *target) forgetMetadata() { t.table, t.failure, t.loadedIn = nil, nil, 0 }

// feeders returns the partitions whose rows wait for a commit.
func (t *target) feeders() (partitions []connect.Partition) {
	for p, c := range t.claims {
		if c.fed {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

// load reads the table's metadata.
func (w *writer) load(ctx context.Context, t *target) error {
	table, err := w.catalog.Load(ctx, t.name)
	if errors.Is(err, lake.ErrNoTable) {
		t.layout = nil // so that the next record makes it again
	}
	if err != nil {
		return err
	}
	if table.TableUUID() != t.id {
		if len(t.feeders()) > 0 {
			return lake.ErrReplaced
		}
		t.id, t.layout, t.grownTo, t.idColumns = table.TableUUID(), nil, nil, w.of(t.name).idColumns
		clear(t.claims)
	}
	t.table = table
	return nil
}

// refresh is load, at most once in a Write.
func (w *writer) refresh(ctx context.Context, t *target) error {
	if t.loadedIn != w.round {
		t.loadedIn, t.failure = w.round, w.load(ctx, t)
	}
	return t.failure
}

// layOut brings the layout up to the loaded table. The key may be null.
func (w *writer) layOut(t *target, key connect.Data) (err error) {
	schema, spec := t.table.CurrentSchema(), t.table.PartitionSpec()
	if t.layout != nil && t.layout.Schema.ID == schema.ID && t.layout.Spec.ID() == spec.ID() {
		return nil
	}
	var ids []string
	if w.upserts {
		if ids, err = t.chooseIDs(schema, key); err != nil {
			return err
		}
	}
	options := w.options
	options.Codec = codecs[strings.ToLower(cmp.Or(w.codec, t.table.Properties()[codecProperty]))]
	layout, err := rows.NewLayout(schema, spec, ids, options)
	if err == nil {
		t.layout, t.idColumns = layout, ids
	}
	return t.blame(err)
}

// chooseIDs takes the config's id columns, or the table's, or the key's fields. The schema is nil for a new table.
func (t *target) chooseIDs(schema *iceberg.Schema, key connect.Data) (names []string, err error) {
	if schema != nil && t.table.Version() < 2 {
		return nil, t.blame(errors.New("upserts need format version 2: set the table's format-version property"))
	}
	if len(t.idColumns) > 0 {
		return t.idColumns, nil
	}
	if schema != nil {
		for _, id := range schema.IdentifierFieldIDs {
			name, _ := schema.FindColumnName(id)
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		names = rows.FieldNames(key)
	}
	if len(names) == 0 {
		return nil, t.blame(connect.ConfigError(prefixDefault+"id-columns", "upserts need it, since the table has no identifier fields and the record's key has no fields"))
	}
	return names, nil
}

// join returns the claim on r's partition, and makes the table if it must. It
// returns nil for a delete from a table that is yet to be made.
func (w *writer) join(ctx context.Context, t *target, r *connect.Record, m mutation) (c *claim, err error) {
	if c = t.claims[r.Origin]; c != nil && t.layout != nil {
		return c, nil
	}
	switch err = w.refresh(ctx, t); {
	case !errors.Is(err, lake.ErrNoTable):
		err = t.blame(err)
	case w.create && m.deletes:
		return nil, nil
	case w.create:
		err = w.createTable(ctx, t, r.Key, m.row)
	default:
		err = w.missing(t)
	}
	if err != nil {
		return nil, err
	}
	if err := w.layOut(t, r.Key); err != nil {
		return nil, err
	}
	if c = t.claims[r.Origin]; c == nil {
		if c, err = w.readClaim(t, r.Origin); err != nil {
			return nil, t.blame(err)
		}
		t.claims[r.Origin] = c
	}
	return c, nil
}

// missing returns the error for a table that does not exist, and may not be made.
func (w *writer) missing(t *target) error {
	if w.dynamic {
		return fmt.Errorf("it is routed to the table %s, which does not exist", connect.Quote("%s", t.name))
	}
	return t.blame(errors.New("it does not exist: create it, or set " + keyCreate))
}

func (w *writer) createTable(ctx context.Context, t *target, key, row connect.Data) error {
	planned, err := w.plan(t, key, row)
	if err != nil {
		return err
	}
	if t.failure = w.catalog.Create(ctx, t.name, planned.Schema, planned.Spec, w.createProps); t.failure == nil {
		t.failure = w.load(ctx, t)
	}
	return t.blame(t.failure)
}

// plan returns the layout of a new table that takes the row.
func (w *writer) plan(t *target, key, row connect.Data) (_ *rows.Layout, err error) {
	var upsertIDs []string
	ids := t.idColumns
	if w.upserts {
		if ids, err = t.chooseIDs(nil, key); err != nil {
			return nil, err
		}
		upsertIDs = ids
	}
	schema, err := rows.NewSchema(row, ids, w.options)
	if err != nil {
		return nil, err
	}
	schema, spec, err := t.partitionBy.Spec(schema, w.options)
	if err != nil {
		return nil, fmt.Errorf("the table %s can't be made from it: %w", t.name, err)
	}
	return w.try(schema, spec, upsertIDs, row)
}

// try fits a row to a schema that is only planned, so that a bad record changes no table.
func (w *writer) try(schema *iceberg.Schema, spec iceberg.PartitionSpec, ids []string, row connect.Data) (*rows.Layout, error) {
	layout, err := rows.NewLayout(schema, spec, ids, w.options)
	if err == nil {
		err = new(rows.Change).Put(layout, row)
	}
	if err != nil {
		return nil, err
	}
	return layout, nil
}

// grow returns the schema that takes the row, or nil if the present one is as good as any.
func (w *writer) grow(schema *iceberg.Schema, lastColumnID int, spec iceberg.PartitionSpec, row connect.Data) (*iceberg.Schema, error) {
	grown, err := rows.Grow(schema, lastColumnID, row, w.options)
	if grown == nil {
		return nil, err
	}
	if _, err := w.try(grown, spec, nil, row); err != nil {
		return nil, err
	}
	return grown, nil
}

// prepare sets t.change. If the record does not fit, it first looks whether the
// table has changed, or can be.
func (w *writer) prepare(ctx context.Context, t *target, m mutation) error {
	if m.deletes {
		return t.change.Delete(t.layout, m.row)
	}
	err := t.change.Put(t.layout, m.row)
	isNews := w.evolve && (t.change.LeftOut || m.row.Schema != nil && m.row.Schema != t.grownTo)
	if err == nil && isNews {
		if grown, _ := rows.Grow(t.layout.Schema, t.layout.Schema.HighestFieldID(), m.row, w.options); grown == nil {
			t.grownTo, isNews = m.row.Schema, false
		}
	}
	if err == nil && !isNews {
		return nil
	}

	if err := w.refresh(ctx, t); err != nil {
		return t.blame(err)
	}
	if w.evolve {
		if err := w.evolveTable(ctx, t, m.row); err != nil {
			return err
		}
	}
	if err := w.layOut(t, connect.Data{}); err != nil {
		return err
	}
	return t.change.Put(t.layout, m.row)
}

func (w *writer) evolveTable(ctx context.Context, t *target, row connect.Data) error {
	var refusal error
	err := t.table.Evolve(ctx, func() (grown *iceberg.Schema) {
		grown, refusal = w.grow(t.table.CurrentSchema(), t.table.LastColumnID(), t.table.PartitionSpec(), row)
		return grown
	})
	if err != nil {
		t.failure = fmt.Errorf("change its schema: %w", err)
		return t.blame(t.failure)
	}
	return refusal
}
