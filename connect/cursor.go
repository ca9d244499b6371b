package connect

import "context"

// NoOffset is the Next of a cursor that is to be forgotten.
const NoOffset int64 = -1

// Cursor is a connector's position in one partition, kept in the destination
// and moved atomically with the data. It is stored under the connector's name,
// the topic's name and the partition's index.
type Cursor struct {
	Partition
	ClusterID string
	Next      int64

	// Lineage lets the worker notice a log that lost its tail and grew again.
	// It is Kafka's leader epoch plus one, and 0 if that is unknown.
	Lineage int32
}

// CursorStore is a [Sink] that can deliver exactly once. The worker refuses
// that guarantee for any other sink. It calls these methods to show, check and
// change a connector's offsets. While the guarantee is off it only changes the
// cursors that exist, so that they can't undo a change when it is on again.
type CursorStore interface {
	// Cursors returns the connector's cursors that hold an offset. One that can't
	// tell that every record before it has landed has [NoOffset], and the group's
	// offset then counts.
	Cursors(ctx context.Context, task Task) ([]Cursor, error)

	// SetCursors overwrites or forgets cursors, and fences any Writer that
	// still believes that it owns them.
	SetCursors(ctx context.Context, task Task, cursors []Cursor) error
}

// Resume returns the offset at which to read p, given its stored cursor. That
// is 0 if the topic was re-created since. A cursor from another cluster is a
// [ConfigError], since its offsets mean nothing here; leave it as it is.
//
// Taking a cursor over stores nothing of this answer, only the new owner: the
// task may be the one whose topic ID is out of date. The next write stores it.
func (t Task) Resume(p Partition, stored Cursor) (int64, error) {
	if stored.ClusterID != t.ClusterID {
		return 0, ConfigError(DeliveryGuaranteeKey,
			"the stored cursor of %s is from Kafka cluster %q, and this is cluster %q: "+
				"stop the connector and reset its offsets to read this cluster from the start",
			p, stored.ClusterID, t.ClusterID)
	}
	known := stored.TopicID != TopicID{} && p.TopicID != TopicID{}
	if known && stored.TopicID != p.TopicID {
		t.Log.Warn("topic was re-created, so it is read from its start",
			"topic", p.Topic, "partition", p.Index, "old_id", stored.TopicID, "new_id", p.TopicID)
		return 0, nil
	}
	return stored.Next, nil
}
