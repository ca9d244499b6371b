package broker

import (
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
	if err := errors.Join(d.dropGroupMembers(), cutTornEntry(d.file("groups.log"), log), cutTornEntry(d.file("pids.log"), log)); err != nil {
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
		m, err := readMarks(filepath.Join(d.file("partitions"), entry.Name()))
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

// dropGroupMembers removes the members that kfake saved at a clean shutdown. The
// worker's own died with the process, and their groups would wait for them until
// their sessions ran out. Other clients join again.
func (d *dataDir) dropGroupMembers() error {
	path := d.file("session_state.json")
	var state map[string]json.RawMessage
	if err := readJSON(path, &state); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	delete(state, "classicGroups")
	delete(state, "consumerGroups")
	return writeJSON(path, state)
}

// cutTornEntry removes a half-written entry from the end of one of kfake's state
// logs. kfake stops reading there but appends behind it, which would lose every
// later commit at the next crash. An entry is a length, a checksum and that many bytes.
func cutTornEntry(path string, log *slog.Logger) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	rest := data
	for len(rest) >= 8 {
		end := 8 + int64(binary.LittleEndian.Uint32(rest))
		if end < 10 || end > int64(len(rest)) || checksum(rest[8:end]) != binary.LittleEndian.Uint32(rest[4:]) {
			break
		}
		rest = rest[end:]
	}
	if len(rest) == 0 {
		return nil
	}
	log.Warn("embedded broker drops the damaged end of a file", "file", path, "bytes", len(rest))
	return os.Truncate(path, int64(len(data)-len(rest)))
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// encodeBatch fills in a batch's length and checksum.
func encodeBatch(batch kmsg.RecordBatch) []byte {
	const lengthOffset, checksumOffset = 8, magicOffset + 1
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
