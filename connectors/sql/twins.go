package sql

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/renamed"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// feed says that a connector writes a topic's records to a table. It lets a
// connector that is made again under a new name find its twin's cursors.
//
// It is stored as a row of the cursor table with no offset, whose partition is
// negative and stands for the table. So no cursor table needs a new column.
type feed struct {
	topic string
	table db.Name
}

func (f feed) index() int32 {
	return -1 - int32(crc32.ChecksumIEEE([]byte(f.table.Schema+"\x00"+f.table.Table))>>1)
}

// admit lets go of each partition without a cursor whose records a twin has
// delivered, and stores the feeds of the others before any of their rows.
func (w *writer) admit(ctx context.Context, batch *connect.Batch) error {
	type lead struct {
		partition connect.Partition
		table     *table
	}
	var last lead
	var leads []lead
	seen := make(map[lead]bool)
	for _, r := range w.planner.rows {
		record := &batch.Records[r.record]
		if r.shape.table == last.table && record.Origin == last.partition {
			continue
		}
		if last = (lead{record.Origin, r.shape.table}); seen[last] {
			continue
		}
		seen[last], leads = true, append(leads, last)
		if !w.cursors.fresh[record.Origin] {
			continue
		}
		if err := w.findTwin(ctx, record, r.shape.table); concernsTable(err) {
			w.holds.letGo(record.Origin, err)
		} else if err != nil {
			return err
		}
	}

	var feeds []feed
	for _, l := range leads {
		if w.holds.stops[l.partition].offset == connect.NoOffset {
			continue
		}
		delete(w.cursors.fresh, l.partition)
		feeds = append(feeds, feed{l.partition.Topic, l.table.name})
	}
	if len(w.holds.stops) > 0 {
		w.planner.rows = slices.DeleteFunc(w.planner.rows, func(r row) bool { return w.holds.covers(r.record) })
	}
	return w.cursors.storeFeeds(ctx, feeds)
}

// findTwin returns a config error if another connector has written the record to t.
func (w *writer) findTwin(ctx context.Context, record *connect.Record, t *table) error {
	c, literal, p := w.cursors, w.database.Literal, record.Origin
	ahead, err := w.conn.Query(ctx, fmt.Sprintf(`SELECT connector, next_offset, topic_id FROM %s
		WHERE connector <> %s AND topic = %s AND partition_index = %d AND next_offset > %d AND cluster_id = %s ORDER BY next_offset DESC`,
		c.table, literal(c.task.Connector), literal(p.Topic), p.Index, record.Offset, literal(c.task.ClusterID)))
	if err != nil {
		return fmt.Errorf("read the cursors: %w", err)
	}
	for _, row := range ahead {
		other, cursor := row[0], connect.Cursor{Partition: p, ClusterID: c.task.ClusterID}
		if cursor.Next, err = strconv.ParseInt(row[1], 10, 64); err != nil {
			return fmt.Errorf("read the cursors: %w", err)
		}
		cursor.TopicID, _, _ = parseLog(row[2])
		repeat := renamed.Check(c.task, p, other, cursor)
		if repeat == nil {
			continue
		}
		if isTwin, err := w.hasFed(ctx, other, feed{p.Topic, t.name}); err != nil {
			return err
		} else if isTwin {
			return t.wrap(repeat)
		}
	}
	return nil
}

// hasFed reports whether another connector has the feed. One that has stored
// none for the topic is taken to, if the table has rows from before our own.
func (w *writer) hasFed(ctx context.Context, other string, f feed) (bool, error) {
	// The table is read first, since another task of ours stores its feed before its rows.
	rows, unreadable := w.conn.Query(ctx, "SELECT 1 FROM "+f.table.SQL(w.database.Quote)+" LIMIT 1")
	if unreadable != nil && !concernsTable(unreadable) {
		return false, unreadable
	}
	stored, err := w.conn.Query(ctx, "SELECT connector, partition_index FROM "+w.cursors.table+
		" WHERE partition_index < 0 AND topic = "+w.database.Literal(f.topic))
	if err != nil {
		return false, fmt.Errorf("read the cursors: %w", err)
	}
	has := func(connector string) bool {
		return slices.ContainsFunc(stored, func(row []string) bool { return row[0] == connector && row[1] == strconv.Itoa(int(f.index())) })
	}
	if slices.ContainsFunc(stored, func(row []string) bool { return row[0] == other }) {
		return has(other), nil
	}
	return (len(rows) > 0 || unreadable != nil) && !has(w.task.Connector), nil
}

// storeFeeds has a transaction of its own, since the connector's tasks share the rows.
func (c *cursors) storeFeeds(ctx context.Context, feeds []feed) error {
	var list []connect.Cursor
	for _, f := range feeds {
		if !c.feeds[f] { // after a failure the writer is closed
			c.feeds[f] = true
			list = append(list, connect.Cursor{Partition: connect.Partition{Topic: f.topic, Index: f.index()}})
		}
	}
	if len(list) == 0 {
		return nil
	}
	return c.transact(ctx, func() error { return c.write(ctx, c.mention, list) })
}
