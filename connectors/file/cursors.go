package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/disk"
	"golang.org/x/sys/unix"
)

const (
	cursorsVersion = 1

	// The log is rewritten once it holds this many more entries than twice the
	// cursors, so a batch pays only for the cursors that it moves.
	compactionSlack = 1000
)

type cursorKey struct {
	Connector string `json:"connector"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func keyOf(connector string, p connect.Partition) cursorKey {
	return cursorKey{connector, p.Topic, p.Index}
}

type storedCursor struct {
	cursorKey
	TopicID   string `json:"topic_id"`
	ClusterID string `json:"cluster_id"`
	Next      int64  `json:"next"`
	Lineage   int32  `json:"lineage,omitempty"`
	Owner     string `json:"owner"` // the only writer that may move it
}

func newStoredCursor(connector, owner string, c connect.Cursor) storedCursor {
	return storedCursor{keyOf(connector, c.Partition), c.TopicID.String(), c.ClusterID, c.Next, c.Lineage, owner}
}

func (s storedCursor) cursor() connect.Cursor {
	id, _ := connect.ParseTopicID(s.TopicID) // a zero ID means unknown
	p := connect.Partition{Topic: s.Topic, TopicID: id, Index: s.Partition}
	return connect.Cursor{Partition: p, ClusterID: s.ClusterID, Next: s.Next, Lineage: s.Lineage}
}

// cursorChange is one line of the cursor log.
type cursorChange struct {
	Version  int            `json:"version"`
	Sequence int64          `json:"sequence"`
	Cursors  []storedCursor `json:"cursors"`

	// Routes has, for each topic that the batch's records were routed to, the
	// topics that they came from.
	Routes map[string][]string `json:"routes,omitempty"`
}

func (c *cursorChange) line() []byte {
	b, _ := json.Marshal(c) // strings and integers can't fail
	return append(b, '\n')
}

// cursorLog is the cursors of every connector that writes to a template, kept as
// a file of changes. It is used only under the journal's lock.
type cursorLog struct {
	path string
	file *os.File // nil while there is none
	id   fileID

	byKey    map[cursorKey]storedCursor
	sequence int64
	end      int64 // of the last whole line
	entries  int
}

// refresh reads what others have added.
func (l *cursorLog) refresh() error {
	info, err := statPath(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if l.file == nil || info.fileID != l.id || info.size < l.end {
		_ = l.close() // all that it holds is synced
		*l = cursorLog{path: l.path, id: info.fileID, byKey: make(map[cursorKey]storedCursor)}
		if err != nil {
			return nil
		}
		if l.file, err = os.OpenFile(l.path, os.O_RDWR|unix.O_NOFOLLOW, 0); err != nil {
			return err
		}
	}
	if info.size == l.end {
		return nil
	}
	added := make([]byte, info.size-l.end)
	if _, err := l.file.ReadAt(added, l.end); err != nil {
		return err
	}
	if err := l.replay(added); err != nil || l.end == info.size {
		return err
	}
	return l.file.Truncate(l.end)
}

// replay applies lines. Only the last can be torn, since each is synced before
// the next is written, and never the first, which arrives by a rename.
func (l *cursorLog) replay(lines []byte) error {
	for len(lines) > 0 {
		line, rest, whole := bytes.Cut(lines, []byte{'\n'})
		var change cursorChange
		err := json.Unmarshal(line, &change)
		switch {
		case (err != nil || !whole) && len(rest) == 0 && l.end > 0:
			return nil
		case err != nil || !whole:
			return connect.ConfigError(fileKey, "%s is damaged at byte %d: restore it, or delete it "+
				"to go on from the consumer group's offsets, which may repeat records", l.path, l.end)
		case change.Version != cursorsVersion:
			return connect.ConfigError(fileKey, "%s is of version %d, and this sinkworker reads version %d",
				l.path, change.Version, cursorsVersion)
		}
		l.apply(&change, len(line)+1)
		lines = rest
	}
	return nil
}

func (l *cursorLog) apply(change *cursorChange, size int) {
	for _, c := range change.Cursors {
		if c.Next == connect.NoOffset && c.Owner == "" {
			delete(l.byKey, c.cursorKey)
		} else {
			l.byKey[c.cursorKey] = c
		}
	}
	l.sequence = change.Sequence
	l.end += int64(size)
	l.entries += 1 + len(change.Cursors)
}

// connectors returns the names that have cursors, in order.
func (l *cursorLog) connectors() []string {
	names := make(map[string]bool)
	for key := range l.byKey {
		names[key.Connector] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// change returns the next change of the log.
func (l *cursorLog) change(cursors []storedCursor) *cursorChange {
	return &cursorChange{Version: cursorsVersion, Sequence: l.sequence + 1, Cursors: cursors}
}

// append makes a change durable.
func (l *cursorLog) append(change *cursorChange) error {
	if l.end == 0 || l.entries > 2*len(l.byKey)+compactionSlack {
		if err := l.compact(); err != nil {
			return err
		}
	}
	line := change.line()
	if _, err := l.file.WriteAt(line, l.end); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	l.apply(change, len(line))
	return nil
}

// compact replaces the file with one line that holds every cursor.
func (l *cursorLog) compact() error {
	all := cursorChange{Version: cursorsVersion, Sequence: l.sequence, Cursors: slices.Collect(maps.Values(l.byKey))}
	if err := disk.Replace(l.path, all.line()); err != nil {
		return err
	}
	if err := l.refresh(); err != nil || l.file != nil {
		return err
	}
	return fmt.Errorf("%s was deleted as it was written", l.path)
}

func (l *cursorLog) close() error {
	f := l.file
	if l.file = nil; f == nil {
		return nil
	}
	return f.Close()
}
