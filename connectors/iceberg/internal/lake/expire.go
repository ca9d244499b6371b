package lake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"
)

// maxSearched is how many snapshots are read to learn which manifests are in use.
// In a table with more, unused ones are left as orphans.
const maxSearched = 1000

// expire removes the author's oldest snapshots, a batch at a time, and then the
// manifests that only they used. It deletes no data file.
func (c *committer) expire(ctx context.Context) error {
	t, old := c.table, c.expendable()
	if len(old) == 0 || len(old) < c.Keep/2 {
		return nil
	}
	var ids []int64
	for _, s := range old {
		ids = append(ids, s.SnapshotID)
	}
	var unmoved []table.Requirement
	for name, ref := range t.Refs() {
		unmoved = append(unmoved, table.AssertRefSnapshotID(name, &ref.SnapshotID))
	}
	if err := t.update(ctx, unmoved, table.NewRemoveSnapshotsUpdate(ids, false)); errors.Is(err, table.ErrCommitFailed) {
		return nil // the next commit tries again
	} else if err != nil {
		return err
	}
	if len(t.Snapshots()) > maxSearched {
		return nil
	}
	return c.deleteManifests(old)
}

func (c *committer) deleteManifests(old []table.Snapshot) error {
	unused := make(map[string]bool)
	for _, s := range old {
		manifests, _ := s.Manifests(c.storage) // another engine may have expired it first
		for _, m := range manifests {
			unused[m.FilePath()] = true
		}
		unused[s.ManifestList] = true
	}
	for _, s := range c.table.Snapshots() {
		manifests, err := s.Manifests(c.storage)
		if err != nil {
			return err
		}
		for _, m := range manifests {
			delete(unused, m.FilePath())
		}
		delete(unused, s.ManifestList)
	}
	for location := range unused {
		_ = c.storage.Remove(location) // it may be gone, and is harmless if it stays
	}
	return nil
}

// expendable returns the author's snapshots that neither Keep, a branch, a tag nor
// the table's own properties ask for.
func (c *committer) expendable() []table.Snapshot {
	t, properties := c.table, c.table.Properties()
	if c.Keep == 0 || !properties.GetBool("gc.enabled", true) {
		return nil
	}
	keep := max(c.Keep, properties.GetInt("history.expire.min-snapshots-to-keep", 0))
	age := int64(properties.GetInt("history.expire.max-snapshot-age-ms", 0))
	named := make(map[int64]bool)
	for _, ref := range t.Refs() {
		named[ref.SnapshotID] = true
		keep, age = max(keep, orZero(ref.MinSnapshotsToKeep)), max(age, orZero(ref.MaxSnapshotAgeMs))
	}

	own := slices.DeleteFunc(slices.Clone(t.Snapshots()), func(s table.Snapshot) bool {
		return orZero(s.Summary).Properties[authorKey] != c.Author
	})
	slices.SortFunc(own, func(a, b table.Snapshot) int {
		return cmp.Or(cmp.Compare(a.SequenceNumber, b.SequenceNumber), cmp.Compare(a.TimestampMs, b.TimestampMs))
	})
	return slices.DeleteFunc(own[:max(len(own)-keep, 0)], func(s table.Snapshot) bool {
		return named[s.SnapshotID] || age > 0 && time.Now().UnixMilli()-s.TimestampMs < age
	})
}
