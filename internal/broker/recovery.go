package broker

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// recover mends what kfake would load wrongly. It runs before kfake starts, and
// returns the marks of all partitions that have any.
func (d *dataDir) recover(log *slog.Logger) ([]*marks, error) {
	_, noMeta := os.Stat(d.file("meta.json"))
	if _, noTopics := os.Stat(d.file("topics.json")); noMeta != nil && noTopics == nil {
		return nil, fmt.Errorf("the folder has topics but cannot be loaded: %w", noMeta) // kfake would start afresh
	}
	// The logins of the last run's pipes would override this run's.
	if err := os.Remove(d.file("sasl.json")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	resumes, err := d.dropClients()
	if err = errors.Join(err, mendStateLog(d.file("groups.log"), log), mendStateLog(d.file("pids.log"), log)); err != nil {
		return nil, err
	}

	dirs, err := os.ReadDir(d.file("partitions"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []*marks
	for _, entry := range dirs {
		if !entry.IsDir() {
			continue
		}
		dir := filepath.Join(d.file("partitions"), entry.Name())
		if !resumes {
			if err := dropUnstableSnapshot(dir); err != nil {
				return nil, err
			}
		}
		m, err := readMarks(dir)
		if err != nil {
			return nil, err
		}
		if m.Topic != "" {
			if err := m.keepEndOffset(); err != nil {
				return nil, err
			}
			all = append(all, m)
		}
	}
	return all, nil
}

// dropClients removes the group members that kfake saved at a clean shutdown. The
// worker's own died with the process, and their groups would wait for them until
// their sessions ran out. Other clients join again. It reports whether
// transactions that were open at that shutdown go on.
func (d *dataDir) dropClients() (resumesTransactions bool, err error) {
	path := d.file("session_state.json")
	var state map[string]json.RawMessage
	if err := readJSON(path, &state); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	delete(state, "classicGroups")
	delete(state, "consumerGroups")
	delete(state, "fetchSessions") // kfake panics when a restored one names an unknown topic ID
	return state["inProgressTxns"] != nil, writeJSON(path, state)
}

// mendStateLog rewrites one of kfake's state logs, in which an entry is a length,
// a checksum, a version and JSON. It drops:
//   - a half-written last entry. kfake stops reading there but appends behind it,
//     which would lose every later commit at the next crash.
//   - the entries that tie a group to group.protocol=consumer, which kfake never
//     undoes. The group keeps its offsets, and its first member chooses anew.
func mendStateLog(path string, log *slog.Logger) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	const checksumAt, versionAt, jsonAt = 4, 8, 10
	kept, rest := make([]byte, 0, len(data)), data
	for len(rest) >= jsonAt {
		end := versionAt + int64(binary.LittleEndian.Uint32(rest))
		if end < jsonAt || end > int64(len(rest)) || checksum(rest[versionAt:end]) != binary.LittleEndian.Uint32(rest[checksumAt:]) {
			break
		}
		if !bytes.HasPrefix(rest[jsonAt:end], []byte(`{"type":"meta848"`)) {
			kept = append(kept, rest[:end]...)
		}
		rest = rest[end:]
	}
	if len(rest) > 0 {
		log.Warn("embedded broker drops the damaged end of a file", "file", path, "bytes", len(rest))
	}
	if len(kept) == len(data) {
		return nil
	}
	return disk.Replace(path, kept)
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// encodeBatch fills in a batch's length and checksum.
func encodeBatch(batch kmsg.RecordBatch) []byte {
	batch.Magic = 2
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthOffset:], uint32(len(raw)-lengthOffset-4))
	binary.BigEndian.PutUint32(raw[checksumOffset:], checksum(raw[checksumOffset+4:]))
	return raw
}

// keepEndOffset gives a partition whose records were all deleted an empty batch
// at its last offset. kfake takes the next offset from the last batch, and
// without one would count from 0 again, behind every consumer's position.
func (m *marks) keepEndOffset() error {
	held, err := segments(m.dir)
	if err != nil || len(held) > 0 || m.end() == 0 {
		return err
	}
	m.Start = m.end()
	if err := m.save(); err != nil {
		return err
	}
	last := segment{base: m.Start - 1}
	return os.WriteFile(filepath.Join(m.dir, last.file()), encodeBatch(kmsg.RecordBatch{FirstOffset: last.base, ProducerID: -1}), 0o600)
}

// restoreLogStarts deletes again the records that kfake brings back: it forgets
// in a crash where in its first segment a partition starts.
func (b *Broker) restoreLogStarts(all []*marks) error {
	for _, m := range all {
		info := b.engine.PartitionInfo(m.Topic, m.Partition)
		if info == nil {
			continue
		}
		if m.end() > info.HighWatermark {
			b.cfg.log.Warn("embedded broker has lost the end of a partition, as after a power failure",
				"topic", m.Topic, "partition", m.Partition, "end_offset", info.HighWatermark, "was_at_least", m.end())
			m.Start, m.Arrivals = min(m.Start, info.HighWatermark), nil
			if err := m.save(); err != nil {
				return err
			}
		}
		if m.Start > info.LogStartOffset {
			if err := b.engine.DeleteRecords(m.Topic, m.Partition, m.Start); err != nil {
				return fmt.Errorf("trim partition %d of %s: %w", m.Partition, m.Topic, err)
			}
		}
	}
	return nil
}
