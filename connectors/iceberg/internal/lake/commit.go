package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
)

// authorKey names the connector in the summary of each snapshot that it makes.
const authorKey = "sinkworker.connector"

// Commit is a snapshot to make. It may have no files.
type Commit struct {
	Author, Branch string
	Files          []Files
	Set            iceberg.Properties
	Remove         []string

	// Check sees the table's properties before each attempt, and may refuse. The
	// attempt succeeds only if the branch has not moved since.
	Check func(iceberg.Properties) error

	// Keep is how many of the author's snapshots stay. With 0, all do.
	Keep int
	Log  *slog.Logger
}

// Files are stored data files or delete files, of one schema and spec.
type Files struct {
	Schema *iceberg.Schema
	Spec   iceberg.PartitionSpec
	List   []iceberg.DataFile
}

// committer makes one snapshot.
type committer struct {
	*Commit
	table   *Table
	storage *Storage
	id      int64
	added   []iceberg.ManifestFile
}

// Commit makes the snapshot. After an error it may yet have been made.
func (t *Table) Commit(ctx context.Context, storage *Storage, commit *Commit) error {
	c := &committer{Commit: commit, table: t, storage: storage, id: 1 + rand.Int64N(math.MaxInt64)}
	for _, files := range c.Files {
		manifest, err := c.addManifest(files)
		if err != nil {
			return err
		}
		c.added = append(c.added, manifest)
	}
	err := t.persist(ctx, func() error { return c.attempt(ctx) })
	if err != nil && (ctx.Err() != nil || t.refresh(ctx) != nil || t.SnapshotByID(c.id) == nil) {
		return err
	}
	if err := c.expire(ctx); err != nil {
		c.Log.Warn("cannot expire old snapshots", "table", t.name, "error", err)
	}
	return nil
}

func (c *committer) attempt(ctx context.Context) error {
	t := c.table
	if t.SnapshotByID(c.id) != nil {
		return nil // a proxy sent the request twice
	}
	if err := c.Check(t.Properties()); err != nil {
		return err
	}
	parent, branch, head := t.CurrentSnapshot(), table.SnapshotRef{}, (*int64)(nil) // a new branch starts from main
	for name, ref := range t.Refs() {
		if name == c.Branch {
			parent, branch, head = t.SnapshotByID(ref.SnapshotID), ref, &ref.SnapshotID
		}
	}
	if branch.SnapshotRefType == table.TagRef {
		return fmt.Errorf("%q is a tag, not a branch", c.Branch)
	}
	snapshot, err := c.snapshot(parent)
	if err != nil {
		return err
	}

	updates := []table.Update{
		table.NewAddSnapshotUpdate(snapshot),
		table.NewSetSnapshotRefUpdate(c.Branch, c.id, table.BranchRef,
			orZero(branch.MaxRefAgeMs), orZero(branch.MaxSnapshotAgeMs), orZero(branch.MinSnapshotsToKeep)),
	}
	if len(c.Set) > 0 {
		updates = append(updates, table.NewSetPropertiesUpdate(c.Set))
	}
	if len(c.Remove) > 0 {
		updates = append(updates, table.NewRemovePropertiesUpdate(c.Remove))
	}
	return t.update(ctx, []table.Requirement{table.AssertRefSnapshotID(c.Branch, head)}, updates...)
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// snapshot writes the manifest list of a child of parent, which may be nil.
func (c *committer) snapshot(parent *table.Snapshot) (*table.Snapshot, error) {
	t := c.table
	s := &table.Snapshot{
		SnapshotID: c.id, SequenceNumber: t.LastSequenceNumber() + 1, SchemaID: new(t.CurrentSchema().ID),
		TimestampMs: max(time.Now().UnixMilli(), t.LastUpdatedMillis()), Summary: c.summary(parent),
		ManifestList: c.storage.NewMetadataLocation(fmt.Sprintf("snap-%d-%s.avro", c.id, uuid.New())),
	}
	var inherited []iceberg.ManifestFile
	var err error
	if parent != nil {
		s.ParentSnapshotID = &parent.SnapshotID
		if inherited, err = parent.Manifests(c.storage); err != nil {
			return nil, err
		}
	}

	var content bytes.Buffer
	var list *iceberg.ManifestListWriter
	switch t.Version() {
	case 1:
		s.SequenceNumber = 0
		list, err = iceberg.NewManifestListWriterV1(&content, c.id, s.ParentSnapshotID)
	case 2:
		list, err = iceberg.NewManifestListWriterV2(&content, c.id, s.SequenceNumber, s.ParentSnapshotID)
	default:
		s.FirstRowID = new(t.NextRowID())
		list, err = iceberg.NewManifestListWriterV3(&content, c.id, s.SequenceNumber, *s.FirstRowID, s.ParentSnapshotID)
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(list.AddManifests(slices.Concat(c.added, c.merge(inherited))), list.Close()); err != nil {
		return nil, err
	}
	if s.FirstRowID != nil {
		s.AddedRows = new(*list.NextRowID() - *s.FirstRowID)
	}
	return s, c.storage.putBytes(s.ManifestList, content.Bytes())
}

func (c *committer) summary(parent *table.Snapshot) *table.Summary {
	added := map[string]int64{"records": 0, "data-files": 0, "files-size": 0, "delete-files": 0, "equality-deletes": 0, "position-deletes": 0}
	for _, files := range c.Files {
		for _, f := range files.List {
			added["files-size"] += f.FileSizeBytes()
			if f.ContentType() == iceberg.EntryContentData {
				added["data-files"]++
				added["records"] += f.Count()
			} else {
				added["delete-files"]++
				added["equality-deletes"] += f.Count()
			}
		}
	}
	s := &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{authorKey: c.Author}}
	if added["delete-files"] > 0 {
		s.Operation = table.OpOverwrite
	}
	for name, count := range added {
		if count > 0 {
			s.Properties["added-"+name] = strconv.FormatInt(count, 10)
		}
		before := "0"
		if parent != nil {
			before = orZero(parent.Summary).Properties["total-"+name]
		}
		if total, err := strconv.ParseInt(before, 10, 64); err == nil {
			s.Properties["total-"+name] = strconv.FormatInt(total+count, 10)
		}
	}
	return s
}
