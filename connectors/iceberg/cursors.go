package iceberg

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/lake"
)

// Each table has a cursor for each partition that has fed it. It is a table
// property, which outlasts compaction and the expiry of snapshots.
//
//   - A cursor changes only with a snapshot, and a snapshot is made only if the
//     branch has not moved since its cursors were found unchanged. So of two writers
//     with the same records one fails, however late its request arrives.
//   - A record below a table's cursor is skipped for that table. So reading may
//     resume anywhere before, and the group's offset will do.
//   - Without a route field, the first table is a topic's anchor. It commits last,
//     and so can say where to resume when the group's offsets are lost. It also
//     names the partition's owner, so that a former one stops at its next commit.

const (
	cursorPrefix = "sinkworker.cursor."
	ownerPrefix  = "sinkworker.owner."
)

const cursorVersion = 1

// cursor is stored as JSON.
type cursor struct {
	Version   int    `json:"version"`
	ClusterID string `json:"cluster"`
	TopicID   string `json:"topic_id"`
	Next      int64  `json:"next"`   // this table has the records before it
	Resume    int64  `json:"resume"` // all tables have; NoOffset if this one can't tell
	Lineage   int32  `json:"lineage,omitempty"`
}

func (c cursor) String() string {
	c.Version = cursorVersion
	text, _ := json.Marshal(c) // it holds only strings and numbers
	return string(text)
}

// parseCursor also returns it as the worker knows cursors.
func parseCursor(text, topic string, index int32) (c cursor, known connect.Cursor, err error) {
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		return c, known, fmt.Errorf("the cursor of %s-%d is damaged: %w", topic, index, err)
	}
	if c.Version > cursorVersion {
		return c, known, fmt.Errorf("the cursor of %s-%d has version %d, and this sinkworker reads version %d: upgrade it", topic, index, c.Version, cursorVersion)
	}
	id, err := connect.ParseTopicID(c.TopicID)
	p := connect.Partition{Topic: topic, TopicID: id, Index: index}
	return c, connect.Cursor{Partition: p, ClusterID: c.ClusterID, Next: c.Next, Lineage: c.Lineage}, err
}

// scope sets a connector's properties on a branch apart from any other's.
type scope string

func (s *settings) scopeOf(task connect.Task, table string) scope {
	return scope(url.PathEscape(task.Connector) + "/" + url.PathEscape(s.of(table).branch) + "/")
}

func (s scope) key(prefix string, p connect.Partition) string {
	return prefix + string(s) + p.Topic + "/" + strconv.Itoa(int(p.Index))
}

// claim is a writer's knowledge of one partition in one table.
type claim struct {
	cursor
	stored, owner string // the properties, as they must still be at the commit
	fed           bool   // the table has rows of the partition that are not committed
}

func (w *writer) readClaim(t *target, p connect.Partition) (*claim, error) {
	c := &claim{cursor: cursor{ClusterID: w.task.ClusterID, TopicID: p.TopicID.String(), Resume: connect.NoOffset}}
	if !w.exactlyOnce {
		return c, nil
	}
	properties := t.table.Properties()
	if c.stored, c.owner = properties[t.scope.key(cursorPrefix, p)], properties[t.scope.key(ownerPrefix, p)]; c.stored == "" {
		return c, nil
	}
	stored, known, err := parseCursor(c.stored, p.Topic, p.Index)
	if err != nil {
		return nil, err
	}
	if c.Next, err = w.task.Resume(p, known); c.Next == stored.Next {
		c.Resume, c.Lineage = stored.Resume, stored.Lineage
	} else {
		c.Resume = 0 // the topic is a new one
	}
	return c, err
}

// takeOver makes the writer the owner of partitions in their anchor, if that
// exists. It notes in refused those whose cursors are of no use.
func (w *writer) takeOver(ctx context.Context, t *target, partitions []connect.Partition, refused *sync.Map) error {
	if err := w.load(ctx, t); errors.Is(err, lake.ErrNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	defer t.forgetMetadata()
	owners := make(iceberg.Properties)
	for _, p := range partitions {
		if _, err := w.readClaim(t, p); err != nil {
			refused.Store(p, t.blame(err))
		} else {
			owners[t.scope.key(ownerPrefix, p)] = w.owner
		}
	}
	if len(owners) == 0 {
		return nil
	}
	if err := t.table.SetProperties(ctx, owners); err != nil {
		return err
	}
	for _, p := range partitions { // the former owner may have committed meanwhile
		if c, err := w.readClaim(t, p); err == nil {
			t.claims[p] = c
		}
	}
	return nil
}

// checkClaims returns ErrFenced if the properties of a partition have changed.
func (t *target) checkClaims(properties iceberg.Properties, moves map[connect.Partition]cursor) error {
	for p := range moves {
		if c := t.claims[p]; properties[t.scope.key(cursorPrefix, p)] != c.stored || properties[t.scope.key(ownerPrefix, p)] != c.owner {
			return fmt.Errorf("%s: %w", p, connect.ErrFenced)
		}
	}
	return nil
}

// eachTable visits the tables that may hold cursors, several at once.
func (s *sink) eachTable(ctx context.Context, visit func(name string, t *lake.Table) error) error {
	names, err := s.possibleTables(ctx)
	if err != nil {
		return err
	}
	return errors.Join(atOnce(names, func(name string) error {
		t, err := s.catalog.Load(ctx, name)
		if err == nil {
			err = visit(name, t)
		} else if errors.Is(err, lake.ErrNoTable) || lake.IsForbidden(err) && !slices.Contains(s.tables, name) {
			return nil
		}
		if err != nil {
			return &tableError{name, err}
		}
		return nil
	})...)
}

// Cursors returns where each partition's anchor resumes it, or else NoOffset: any
// other table may be ahead of one that has failed.
func (s *sink) Cursors(ctx context.Context, task connect.Task) ([]connect.Cursor, error) {
	var mu sync.Mutex
	cursors := make(map[string]connect.Cursor)
	err := s.eachTable(ctx, func(name string, t *lake.Table) error {
		mu.Lock()
		defer mu.Unlock()
		for key, text := range t.Properties() {
			partition, ours := strings.CutPrefix(key, cursorPrefix+string(s.scopeOf(task, name)))
			topic, digits, _ := strings.Cut(partition, "/")
			index, err := strconv.ParseInt(digits, 10, 32)
			if !ours || err != nil {
				continue
			}
			stored, known, err := parseCursor(text, topic, int32(index))
			switch _, found := cursors[partition]; {
			case err != nil:
				return err
			case s.anchorOf(topic) == name:
				known.Next = stored.Resume
				cursors[partition] = known
			case !found:
				known.Next, known.Lineage = connect.NoOffset, 0
				cursors[partition] = known
			}
		}
		return nil
	})
	return slices.Collect(maps.Values(cursors)), err
}

// SetCursors changes them in each partition's anchor, and in every table that has one.
func (s *sink) SetCursors(ctx context.Context, task connect.Task, cursors []connect.Cursor) error {
	return s.eachTable(ctx, func(name string, t *lake.Table) error {
		scope, properties, commit := s.scopeOf(task, name), t.Properties(), s.newCommit(task, name)
		for _, c := range cursors {
			key, ownerKey := scope.key(cursorPrefix, c.Partition), scope.key(ownerPrefix, c.Partition)
			moved := cursor{ClusterID: c.ClusterID, TopicID: c.TopicID.String(), Next: c.Next, Resume: c.Next, Lineage: c.Lineage}
			switch isThere := properties[key] != "" || properties[ownerKey] != ""; {
			case c.Next == connect.NoOffset && isThere:
				commit.Remove = append(commit.Remove, key, ownerKey)
			case c.Next != connect.NoOffset && (isThere || s.anchorOf(c.Topic) == name):
				commit.Set[key], commit.Set[ownerKey] = moved.String(), rand.Text()
			}
		}
		if len(commit.Set)+len(commit.Remove) == 0 {
			return nil
		}
		storage, err := t.Storage(ctx)
		if err != nil {
			return err
		}
		return t.Commit(ctx, storage, commit)
	})
}
