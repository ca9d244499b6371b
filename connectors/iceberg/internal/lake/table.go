package lake

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"

	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const maxAttempts = 12

var conflictWaits = backoff.Policy{First: 20 * time.Millisecond, Longest: 2 * time.Second}

// ErrReplaced says that a name now belongs to another table.
var ErrReplaced = errors.New("it was dropped and made again")

// Table is a table as it was last seen. Its methods keep Metadata up to date, and
// are for one goroutine at a time.
type Table struct {
	table.Metadata

	name        string
	catalog     *Catalog
	openStorage table.FSysF
}

// Scan shows visit a branch's rows, in batches.
func (t *Table) Scan(ctx context.Context, branch string, visit func(*array.Struct) error) error {
	options := []table.ScanOption{table.WithMaxConcurrency(2)}
	if head := t.SnapshotByName(branch); head == nil {
		return nil
	} else if branch != table.MainBranch {
		options = append(options, table.WithSnapshotID(head.SnapshotID))
	}
	_, batches, err := table.New(identifier(t.name), t.Metadata, "", t.openStorage, nil).Scan(options...).ToArrowRecords(ctx)
	if err != nil {
		return err
	}
	for batch, err := range batches {
		if err != nil {
			return err
		}
		if err := visit(array.RecordToStructArray(batch)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) refresh(ctx context.Context) error {
	fresh, err := t.catalog.Load(ctx, t.name)
	if err != nil {
		return err
	}
	if fresh.TableUUID() != t.TableUUID() {
		return ErrReplaced
	}
	*t = *fresh
	return nil
}

// update is one request. The library's transactions are not used, since they retry
// a commit on a newer snapshot, without asking whether its rows are there already.
func (t *Table) update(ctx context.Context, requirements []table.Requirement, updates ...table.Update) error {
	requirements = append(requirements, table.AssertTableUUID(t.TableUUID()))
	return t.catalog.call(ctx, func(ctx context.Context, session *rest.Catalog) error {
		metadata, _, err := session.CommitTable(ctx, identifier(t.name), requirements, updates)
		if err == nil {
			t.Metadata = metadata
		}
		return err
	})
}

// persist calls attempt, and after a conflict again on fresh metadata.
func (t *Table) persist(ctx context.Context, attempt func() error) error {
	stored, _ := t.catalog.commits.LoadOrStore(t.name, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for failures := 1; ; failures++ {
		err := attempt()
		if !errors.Is(err, table.ErrCommitFailed) || failures == maxAttempts {
			return err
		}
		select {
		case <-time.After(rand.N(conflictWaits.After(failures))):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := t.refresh(ctx); err != nil {
			return err
		}
	}
}

// SetProperties changes properties without a snapshot, so it stops no commit
// that is on its way.
func (t *Table) SetProperties(ctx context.Context, properties iceberg.Properties) error {
	return t.persist(ctx, func() error { return t.update(ctx, nil, table.NewSetPropertiesUpdate(properties)) })
}

// Evolve gives the table the schema that grow makes of its present one, unless that is nil.
func (t *Table) Evolve(ctx context.Context, grow func() *iceberg.Schema) error {
	return t.persist(ctx, func() error {
		grown := grow()
		if grown == nil {
			return nil
		}
		id := 0
		for _, schema := range t.Schemas() {
			id = max(id, schema.ID+1)
		}
		const lastAdded = -1
		return t.update(ctx,
			[]table.Requirement{table.AssertCurrentSchemaID(t.CurrentSchema().ID), table.AssertLastAssignedFieldID(t.LastColumnID())},
			table.NewAddSchemaUpdate(iceberg.NewSchemaWithIdentifiers(id, grown.IdentifierFieldIDs, grown.Fields()...)),
			table.NewSetCurrentSchemaUpdate(lastAdded))
	})
}

// UnpartitionedSpec returns the table's spec that has no fields. It adds one if it
// must, which does not become the default.
func (t *Table) UnpartitionedSpec(ctx context.Context) (iceberg.PartitionSpec, error) {
	isEmpty := func(spec iceberg.PartitionSpec) bool { return spec.NumFields() == 0 }
	if !slices.ContainsFunc(t.PartitionSpecs(), isEmpty) {
		err := t.persist(ctx, func() error {
			id := 0
			for _, spec := range t.PartitionSpecs() {
				id = max(id, spec.ID()+1)
			}
			return t.update(ctx, nil, table.NewAddPartitionSpecUpdate(new(iceberg.NewPartitionSpecID(id)), false))
		})
		if err != nil {
			return iceberg.PartitionSpec{}, fmt.Errorf("add a partition spec for deletes: %w", err)
		}
	}
	specs := t.PartitionSpecs()
	if i := slices.IndexFunc(specs, isEmpty); i >= 0 {
		return specs[i], nil
	}
	return iceberg.PartitionSpec{}, errors.New("the catalog keeps no spec without partitions, which deletes need")
}
