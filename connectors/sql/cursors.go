package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

const (
	cursorTableKey = "cursor.table.name"
	cursorVersion  = "1"
)

// cursors is one writer's access to a connector's rows in the cursor table.
//
// The fence is the column owner. A writer takes a partition over by putting its
// own random token there, which waits for any transaction that is moving the
// cursor. Each transaction first moves its cursors, which locks them, and then
// goes on only if all of the writer's partitions still bear its token. Unlike a
// counter, a token can't come round again after the table is restored.
type cursors struct {
	conn  db.Conn
	task  connect.Task
	table string // as SQL
	from  string // SQL that selects the connector's rows
	token int64
	owned map[partitionName]connect.Partition

	// marked is how many rows bore the token when all of owned last did, or -1.
	// Those that were let go of bear it until they have a new owner.
	marked int

	fresh map[connect.Partition]bool // those that had no cursor, until they have a row
	feeds map[feed]bool              // those that are known to be stored

	inTransaction bool // of an [orderedWriter], between its batches too

	takeOverWait time.Duration
	keepsLineage bool // the column topic_id has room for it

	claim, move, overwrite, mention *db.Statement
}

type partitionName struct {
	topic string
	index int32
}

const cursorKeys = 3

func cursorColumns() []db.NewColumn {
	text, integer, bigint := cell.Type{Kind: cell.Text}, cell.Type{Kind: cell.Int, Size: 32}, cell.Type{Kind: cell.Int, Size: 64}
	return []db.NewColumn{
		{Name: "connector", Type: text, Key: true, NotNull: true},
		{Name: "topic", Type: text, Key: true, NotNull: true},
		{Name: "partition_index", Type: integer, Key: true, NotNull: true},
		{Name: "next_offset", Type: bigint},
		{Name: "topic_id", Type: text},
		{Name: "cluster_id", Type: text},
		{Name: "owner", Type: bigint},
		{Name: "version", Type: integer, NotNull: true, Default: new(cursorVersion)},
	}
}

// openCursors returns nil if there is no cursor table and none is to be made.
func (s *settings) openCursors(ctx context.Context, conn db.Conn, task connect.Task, create bool) (*cursors, error) {
	table, err := s.findCursorTable(ctx, conn, create)
	if err != nil {
		return nil, fmt.Errorf("cursor table: %w", misnamed(err, cursorTableKey, strconv.Quote(s.cursorTable), ""))
	}
	if table == nil {
		return nil, nil
	}
	if table.NoRollback {
		return nil, connect.ConfigError(cursorTableKey, "the storage engine of the table %v has no transactions", table.Name)
	}
	var fields []db.Field
	for _, want := range cursorColumns() {
		i := slices.IndexFunc(table.Columns, func(c *db.Column) bool { return c.Name == want.Name })
		if i < 0 {
			return nil, connect.ConfigError(cursorTableKey, "the table %v has no column %s, so it is not a cursor table", table.Name, want.Name)
		}
		fields = append(fields, db.Field{Column: table.Columns[i], Binding: cell.Bind(nil, table.Columns[i].Type, time.UTC)})
	}
	upsert := func(fields ...[]db.Field) *db.Statement {
		return &db.Statement{Op: db.Upsert, Table: table, Fields: slices.Concat(fields...), Keys: cursorKeys}
	}
	key, position, owner := fields[:cursorKeys], fields[cursorKeys:6], fields[6:7]
	idSize := position[1].Column.Type.Size
	return &cursors{
		conn: conn, task: task, token: 1 + rand.Int64N(math.MaxInt64), owned: make(map[partitionName]connect.Partition),
		takeOverWait: s.statementTimeout, keepsLineage: idSize == 0 || idSize >= idLength+lineageLength,
		fresh: make(map[connect.Partition]bool), feeds: make(map[feed]bool), mention: upsert(key), table: table.Name.SQL(s.database.Quote),
		from:  " FROM " + table.Name.SQL(s.database.Quote) + " WHERE connector = " + s.database.Literal(task.Connector),
		claim: upsert(key, owner), move: upsert(key, position), overwrite: upsert(key, position, owner),
	}, nil
}

func (s *settings) findCursorTable(ctx context.Context, conn db.Conn, create bool) (*db.Table, error) {
	name, err := storedName(s.database, strings.Split(s.cursorTable, "."), s.quoted)
	if err != nil {
		return nil, db.Misnamed(err.Error())
	}
	table, err := conn.Describe(ctx, name)
	if err != nil || table != nil || !create {
		return table, err
	}
	failure := conn.Create(ctx, name, cursorColumns(), "") // another task may be faster
	if table, err = conn.Describe(ctx, name); table == nil {
		return nil, cmp.Or(failure, err, db.ErrStale)
	}
	return table, err
}

// transact leaves a failed transaction open, since the connection is closed next.
func (c *cursors) transact(ctx context.Context, work func() error) error {
	if c.inTransaction {
		return work()
	}
	if err := c.conn.LimitLockWaits(ctx, c.takeOverWait); err != nil {
		return err
	}
	if err := c.conn.Begin(ctx); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	if err := c.conn.Commit(ctx); err != nil {
		return err
	}
	return c.conn.Settle(ctx)
}

// write upserts the statement's columns, in an order that can't deadlock.
func (c *cursors) write(ctx context.Context, s *db.Statement, list []connect.Cursor) error {
	list = slices.SortedFunc(slices.Values(list), func(a, b connect.Cursor) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	rows := make([][]connect.Value, len(list))
	for i, cursor := range list {
		row := append(make([]connect.Value, 0, len(s.Fields)),
			connect.StringValue(c.task.Connector), connect.StringValue(cursor.Topic), connect.Int32Value(cursor.Index))
		if s == c.move || s == c.overwrite {
			row = append(row, connect.Int64Value(cursor.Next), connect.StringValue(c.formatLog(cursor)), connect.StringValue(cursor.ClusterID))
		}
		if s == c.claim || s == c.overwrite {
			row = append(row, connect.Int64Value(c.token))
		}
		rows[i] = row
	}
	_, err := c.conn.Write(ctx, s, rows)
	if _, isUnfit := errors.AsType[db.Unfit](err); isUnfit || db.IsRefusal(err) {
		return connect.ConfigError(cursorTableKey, "the table does not take the cursors: %v", err)
	} else if err != nil {
		return fmt.Errorf("store the cursors: %w", err)
	}
	return nil
}

// The column topic_id holds the topic's ID and then, if it is known, the lineage.
// So no table needs a new column, and a release that knows no lineage reads the
// whole as base64, keeps its first 16 bytes, and leaves no old lineage behind.
const (
	lineageFormat           = "__%010d"
	idLength, lineageLength = 22, 12
)

func (c *cursors) formatLog(cursor connect.Cursor) string {
	if cursor.Lineage <= 0 || !c.keepsLineage {
		return cursor.TopicID.String()
	}
	return cursor.TopicID.String() + fmt.Sprintf(lineageFormat, cursor.Lineage)
}

func parseLog(text string) (id connect.TopicID, lineage int32, err error) {
	if len(text) == idLength+lineageLength {
		if _, err := fmt.Sscanf(text[idLength:], lineageFormat+"\n", &lineage); err != nil {
			return id, 0, fmt.Errorf("%q ends in no lineage", text)
		}
		text = text[:idLength]
	}
	if text != "" {
		id, err = connect.ParseTopicID(text)
	}
	return id, lineage, err
}

// read returns the cursors that hold an offset.
func (c *cursors) read(ctx context.Context) ([]connect.Cursor, error) {
	rows, err := c.conn.Query(ctx, "SELECT topic, partition_index, next_offset, topic_id, cluster_id, version"+c.from+
		" AND next_offset >= 0 ORDER BY topic, partition_index")
	if err != nil {
		return nil, fmt.Errorf("read the cursors: %w", err)
	}
	list := make([]connect.Cursor, len(rows))
	for i, row := range rows {
		if row[5] != cursorVersion {
			return nil, connect.ConfigError(cursorTableKey, "the cursor of %s-%s has version %s, which needs a newer sinkworker", row[0], row[1], row[5])
		}
		index, indexErr := strconv.ParseInt(row[1], 10, 32)
		next, nextErr := strconv.ParseInt(row[2], 10, 64)
		id, lineage, idErr := parseLog(row[3])
		if err := errors.Join(indexErr, nextErr, idErr); err != nil {
			return nil, connect.ConfigError(cursorTableKey, "the cursor of %s-%s is damaged: %v", row[0], row[1], err)
		}
		p := connect.Partition{Topic: row[0], TopicID: id, Index: int32(index)}
		list[i] = connect.Cursor{Partition: p, ClusterID: row[4], Next: next, Lineage: lineage}
	}
	return list, nil
}

// takeOver fences the partitions' earlier owners, and says where to resume.
func (c *cursors) takeOver(ctx context.Context, partitions []connect.Partition) (connect.Offsets, error) {
	joining := make(map[partitionName]connect.Partition, len(partitions))
	for _, p := range partitions {
		joining[partitionName{p.Topic, p.Index}] = p
	}
	var list []connect.Cursor
	for name, p := range joining {
		list, c.owned[name] = append(list, connect.Cursor{Partition: p}), p
		c.fresh[p] = true
	}
	c.marked = -1
	offsets := make(connect.Offsets)
	return offsets, c.transact(ctx, func() error {
		if err := c.write(ctx, c.claim, list); err != nil {
			return err
		}
		stored, err := c.read(ctx)
		for _, cursor := range stored {
			if p, ok := joining[partitionName{cursor.Topic, cursor.Index}]; ok {
				if offsets[p], err = c.task.Resume(p, cursor); err != nil {
					break
				}
				if cursor.TopicID == p.TopicID {
					delete(c.fresh, p)
				}
			}
		}
		return err
	})
}

// letGo ends the watch on a partition's cursor, which is about to be taken over.
func (c *cursors) letGo(p connect.Partition) {
	if name := (partitionName{p.Topic, p.Index}); c.owned[name] == p {
		delete(c.owned, name)
	}
	delete(c.fresh, p)
}

// advance moves the cursors in the open transaction, which must not be
// committed if it fails.
func (c *cursors) advance(ctx context.Context, batch *connect.Batch) error {
	list := make([]connect.Cursor, 0, len(batch.Next))
	for p, offset := range batch.Next {
		list = append(list, connect.Cursor{Partition: p, ClusterID: c.task.ClusterID, Next: offset, Lineage: batch.Lineage[p]})
	}
	if err := c.write(ctx, c.move, list); err != nil {
		return err
	}
	ours, err := c.ownsAll(ctx)
	if err != nil {
		return fmt.Errorf("read the cursors: %w", err)
	}
	if !ours {
		return connect.ErrFenced
	}
	return nil
}

// ownsAll lists the rows only if their count has changed, since others can only lower it.
func (c *cursors) ownsAll(ctx context.Context) (bool, error) {
	marked := c.from + " AND owner = " + strconv.FormatInt(c.token, 10)
	rows, err := c.conn.Query(ctx, "SELECT count(*)"+marked)
	if err != nil || rows[0][0] == strconv.Itoa(c.marked) {
		return err == nil, err
	}
	if rows, err = c.conn.Query(ctx, "SELECT topic, partition_index"+marked); err != nil {
		return false, err
	}
	found := 0
	for _, row := range rows {
		index, err := strconv.ParseInt(row[1], 10, 32)
		if _, owned := c.owned[partitionName{row[0], int32(index)}]; owned && err == nil {
			found++
		}
	}
	if found < len(c.owned) {
		return false, nil
	}
	c.marked = len(rows)
	return true, nil
}
